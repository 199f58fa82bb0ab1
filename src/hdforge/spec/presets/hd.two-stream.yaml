# HyDRATE's classifier behind its two-stream network.
dimensions: 4096
window: 10
