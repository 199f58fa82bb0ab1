# HyDRATE's classifier behind its LRCN network.
dimensions: 4096
window: 12
