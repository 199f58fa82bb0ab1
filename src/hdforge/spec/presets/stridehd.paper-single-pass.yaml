# One pass over the data: a table bit is 1 if any image of its class and subset had that address.
levels: 4
address_bits: 9
subsets: 6
rows_drawn: 20
rows_kept: 1
patterns_kept: 128
epochs: 0
