# A single pass and pruning, then retraining on the images that the model gets wrong or nearly so.
levels: 4
address_bits: 6
subsets: 3
rare_share: 0.0005
rows_drawn: 20
rows_kept: 1
patterns_kept: 100
epochs: 20
counter_limit: 1000
margin: 0.03
