"""HyDRATE's HD classifier: one file for each block of the core."""
