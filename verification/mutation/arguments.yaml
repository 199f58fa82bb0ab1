# Mutants that are equivalent by argument, not by proof: for each preset, the fault and the reason.
# The benches still run on these, and a run fails if one of them is caught.
folded:
  const0 sequencer.drain_left$sdffe Q[3]: >-
    The wheel starts at 8, the only value with this bit. Read as 0, that gives 15 next, which is
    read as 7, as it should be. The wheel's end is found by comparing with 1, which neither is.
hd:
  const0 encoder.item_memory.signs$sdffe Q[3]: >-
    In its three steps a block reads bits 3, 11 and 19 of the seed here, and this model's are all 0.
    The feedback that the bit also enters is reloaded before it reaches a lane.
  inv search.$21$and Y[0]: >-
    The exemplars are read in every cycle but that of the host's start pulse, in place of that cycle
    alone. The address has by then been steady for cycles, with no write, so the word is the same.
    The proof does not know that a RAM gives the same word twice.
  const0 encoder.item_memory.$127$reduce_xor A[0]: >-
    The gate makes bit 28 of the next `signs`. That register is reloaded for every block, and with
    22 features in 8 lanes it moves down by 8 bits twice in between. A wrong bit gets no lower than
    bit 20, and the lanes read bits 0 to 7.
nnpe:
  const1 $auto$simple.cc:214:make_patterns_logic$6980 Y[0]: >-
    The gate holds the sequencer's `address` and `beats` when a fetch has met a bus error. The DMA
    reads them only with a start pulse. The fetch's own pulse is over by then, the error leads to
    `flush`, and the next pulse comes from `fetch`, which writes both.
system:
  const1 streamer.preprocessor.band write[0]: >-
    While a band fills, an extra write goes to the place that the next pixel will take. While it is
    given out, to place 0, which is read once, in the cycle of the first such write. That read is
    never late: a band has 52 bytes, so the last one before it starts no beat and did not wait.
  inv $memory\arbiter.order.storage$wren[1][0][0]$25582 B[0]: >-
    Slot 1 of the arbiter's order is written in every cycle before its request is taken, in place of
    that cycle; the turn is the same in both. That harms only a full queue, of four bursts for each
    master, and the streamer's longest read has two.
