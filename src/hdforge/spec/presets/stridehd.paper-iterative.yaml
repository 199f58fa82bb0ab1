# A single pass and pruning, then retraining on the images that the model gets wrong.
levels: 4
address_bits: 7
subsets: 4
rare_share: 0.002
rows_drawn: 20
rows_kept: 1
patterns_kept: 200
epochs: 20
counter_limit: 127
margin: 0.04
