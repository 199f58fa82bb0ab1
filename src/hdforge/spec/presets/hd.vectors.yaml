# One label for each feature vector.
dimensions: 4096
window: 1
