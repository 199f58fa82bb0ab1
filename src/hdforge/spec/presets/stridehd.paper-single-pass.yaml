# One pass over the data: a table bit is 1 if any image of its class had that address.
levels: 4
address_bits: 11
subsets: 2
rows_drawn: 20
rows_kept: 1
patterns_kept: 102
epochs: 0
