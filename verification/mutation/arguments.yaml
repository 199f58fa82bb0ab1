# Mutants that are equivalent by argument, not by proof: for each preset, the fault and the reason.
# The benches still run on these, and a run fails if one of them is caught.
folded:
  const0 control.channels$dffe Q[0]: >-
    The register holds one less than the channels, and an image has 1 or 3.
  inv encoder.threshold_1_1$dffe CLK[0]: >-
    The threshold is taken half a cycle early, from a strobe and a word that are both registers. It
    has no reset, and is written only while no frame is under way.
  const0 sequencer.drain_left$sdffe Q[3]: >-
    The wheel starts at 8, the only value with this bit. Read as 0, that gives 15 next, which is
    read as 7, as it should be. The wheel's end is found by comparing with 1, which neither is.
  cnot1 associative_memory.address_0$dff D[0] by bit 4: >-
    Reads and writes share this address, so some pairs of the table's words only trade places.
hd:
  cnot1 encoder.item_memory.signs$sdffe Q[20] by bit 12: >-
    Only in a block's first step can bit 20 still reach a lane, and bit 12 of this model's seed is 0.
  const1 encoder.item_memory.signs$sdffe Q[25]: >-
    The register is reloaded for every block, and moves down by 8 bits twice in between. A wrong bit
    25 gets no lower than 9, and the lanes read bits 0 to 7.
  cnot1 window.label$sdffe D[2] by bit 0: >-
    The five classes get the places 0, 5, 6, 3 and 4 in the window's memories, in place of 0 to 4.
    They are still apart, and the same in every frame.
  inv $flatten\sequencer.$procmux$6780 A[1]: >-
    This is the bank that the tags see for one cycle, in a command that writes no tag. The tag that
    they answer with is read only by a later access, three cycles after it has named its own bank.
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
  const0 lstm_cell.$47[19:0]$add A[10]: >-
    This counts the granules of a CELL's row. Its seven planes lie in a buffer of 512.
  const0 sequencer.counter[31:6]$sdffe Q[22]: >-
    This is bit 28 of the instruction's address. A program has at most 500,000 instructions, or 2^25
    bytes.
  cnot1 parameter_buffers.words_left$dffe Q[3] by bit 19: >-
    It takes a CONV of over 2^19 words, but one output's window must fit a buffer, which has 128.
  cnot1 lstm_cell.place$sdffe Q[9] by bit 13: >-
    Only a CELL whose planes lie outside the buffers has a place with bit 13.
  const1 lstm_cell.$56$and A[0]: >-
    The cell waits for its six answers to have begun and ended. They begin after five cycles, so
    always before the wait does.
  cnot1 mover.$27$mux B[10] by bit 19: >-
    This is a STORE's source. A read takes only the nine bits that a buffer has, and only a write's
    place can be a fault.
  cnot1 target_4$dff D[3] by bit 18: >-
    A place with bit 18 is outside the buffers either way. The engine stops with the same fault,
    after which the buffers are undefined.
  const1 collector.used_1$dff D[0]: >-
    This engine's tile is one granule, so the last tile has none that is unused.
  const1 data_buffers.$18$eq Y[0]: >-
    Buffer 1 is also read when the residual comes from another. Its word is then not chosen.
  const1 $auto$simple.cc:214:make_patterns_logic$6980 Y[0]: >-
    The gate holds the sequencer's `address` and `beats` when a fetch has met a bus error. The DMA
    reads them only with a start pulse. The fetch's own pulse is over by then, the error leads to
    `flush`, and the next pulse comes from `fetch`, which writes both.
system:
  inv $memory\arbiter.order.storage$wren[1][0][0]$25582 B[0]: >-
    Slot 1 of the arbiter's order is written in every cycle before its request is taken, in place of
    that cycle; the turn is the same in both. That harms only a full queue, of four bursts for each
    master, and the streamer's longest read has two.
  const1 arbiter.read_data_0.w_rdy$ne Y[0]: >-
    The queue holds all the bursts that its master may have open, so no beat comes when it is full.
  const0 streamer.dma.writes.left$sdffe Q[8]: &two_bursts >-
    The streamer always writes 72 beats from a multiple of 8, so in two bursts. `left` is 71, then 7
    more than a multiple of 8 below 64, and its value after that is not used. The fault changes none
    of these.
  const0 streamer.dma.writes.$18[23:0]$add A[7]: *two_bursts
  cnot0 streamer.dma.writes.left$sdffe Q[0] by bit 1: *two_bursts
  cnot1 $auto$pmuxtree.cc:65:recursive_mux_generator$26188 B[12] by bit 20: *two_bursts
  cnot0 streamer.dma.writes.left$sdffe D[11] by bit 17: >-
    Of the streamer's two bursts, the first never holds all 72 beats, whatever bit 11 is. The same
    fault clears that bit again before the second.
  cnot1 streamer.complete$sdff Q[2] by bit 6: >-
    This counts the whole bursts that wait to be announced. A command writes only two.
  const1 arbiter.$6$and A[0]: >-
    The turn also moves on when it is open and its master asks for nothing. A turn opens only for a
    request, and a master holds ARVALID until that is taken.
  const1 streamer.$46$eq Y[0]: >-
    Every byte also goes to the beat's last lane, whose own byte comes last. Only in the image's final
    beat is it left there, past the image's end, where the bytes are undefined.
  const1 $auto$simple.cc:231:make_patterns_logic$25246 A[0]: >-
    A vector's padding also clears TLAST. A byte is taken only while TVALID is low, and padding does
    not raise it.
  cnot1 streamer.dma.reads.$3[2:0]$sub Y[1] by bit 2: >-
    This counts open read bursts. The streamer's longest read has two, so bit 2 is never set.
  cnot0 streamer.dma.writes.$7$le B[1] by bit 3: >-
    The comparison counts only for the second of the streamer's two bursts, which starts at a
    boundary. Its room is then 63, which has bit 3.
  cnot0 streamer.preprocessor.band_index$sdffe Q[1] by bit 3: >-
    The bands are counted 2, 1, 0, 3, 6, 5, 4, 7, 8, 9, 10. Only the eleventh, 10, is looked for.
