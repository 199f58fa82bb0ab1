// Plays files into a core at full speed and logs what comes out, so that Python wakes once a job
// and not once a cycle. The macros, and the module `probes`, come from harness.py.
module harness (
    input wire aclk,
    input wire aresetn,
    // Totals since reset. Python extends a file, raises the total, and waits for `idle`.
    input wire [31:0] beats_wanted,
    input wire [31:0] results_wanted,
    input wire [31:0] accesses_wanted,
    output wire idle,
    // Nothing has moved for `patience` cycles.
    output wire stuck
);
  integer beats_file, accesses_file, frames_log, results_log, answers_log, status;
  initial begin
    beats_file = $fopen("beats.bin", "rb");
    accesses_file = $fopen("accesses.bin", "rb");
    frames_log = $fopen("frames.txt", "w");
    results_log = $fopen("results.txt", "w");
    answers_log = $fopen("answers.txt", "w");
`ifdef __ICARUS__
    if ($test$plusargs("waves")) begin
      $dumpfile("dump.vcd");
      $dumpvars(0, core);
    end
`endif
  end

  // Once `steady` results are out, both streams stall at random. The other two time the memory.
  reg [31:0] patience, steady, latency, share;
  reg [15:0] noise;
  integer timing_file;
  initial begin
    timing_file = $fopen("timing.txt", "r");
    status = $fscanf(timing_file, "%d %d %d %d", patience, steady, latency, share);
  end

  reg [63:0] cycle;
  reg [31:0] beats_read, results_seen, accesses_read, quiet;

  // A record of beats.bin, most significant byte first: {user, last}, keep, data.
  localparam KEEP_BITS = (`IN_BYTES + 7) / 8 * 8;
  localparam FLAGS = 8 * `IN_BYTES + KEEP_BITS;
  reg [FLAGS+7:0] next_beat, beat;
  reg in_valid;
  wire in_ready, out_valid, out_last;
  wire in_idles = results_seen >= steady && noise[0] && noise[5];
  wire out_ready = results_seen < steady || (noise[2] && noise[9]);
  wire [8*`OUT_BYTES-1:0] out_data;
  wire [`OUT_USER_BITS-1:0] out_user;

  // A record of accesses.bin: what to do, address, data. The last three, on the memory, take the
  // address and a count in its words; waiting for `irq` answers with the beats moved so far.
  localparam READ = 0, WRITE = 1, AWAIT = 2, FILL = 3, DUMP = 4;
  reg [95:0] next_access, access;
  reg accessing, awvalid, wvalid, arvalid;
  wire awready, wready, bvalid, arready, rvalid;
  wire [1:0] bresp, rresp;
  wire [31:0] rdata;

  wire irq;
  wire [31:0] beats_moved;
  wire awaiting = accessing && access[95:64] == AWAIT;
  wire answered = bvalid || rvalid || (awaiting && irq) || (accessing && access[95:64] >= FILL);

`ifdef MEMORY_WORDS
  wire m_arvalid, m_arready, m_rvalid, m_rready, m_rlast;
  wire m_awvalid, m_awready, m_wvalid, m_wready, m_wlast, m_bvalid, m_bready;
  wire [31:0] m_araddr, m_awaddr;
  wire [7:0] m_arlen, m_awlen;
  wire [1:0] m_rresp, m_bresp;
  wire [8*`BUS_BYTES-1:0] m_rdata, m_wdata;
  wire [`BUS_BYTES-1:0] m_wstrb;
  axi_memory #(.BYTES(`BUS_BYTES), .WORDS(`MEMORY_WORDS)) memory (
      aclk, aresetn, latency, share, beats_moved,
      m_arvalid, m_arready, m_araddr, m_arlen, m_rvalid, m_rready, m_rdata, m_rresp, m_rlast,
      m_awvalid, m_awready, m_awaddr, m_awlen, m_wvalid, m_wready, m_wdata, m_wstrb, m_wlast,
      m_bvalid, m_bready, m_bresp
  );

  integer block_file, word;
  reg [8*`BUS_BYTES-1:0] filling;
  always @(posedge aclk)
    if (aresetn && accessing && access[95:64] == FILL) begin
      block_file = $fopen("block.bin", "rb");
      for (word = access[63:32]; word < access[63:32] + access[31:0]; word = word + 1) begin
        status = $fread(filling, block_file);
        memory.words[word] = filling;
      end
      $fclose(block_file);
    end else if (aresetn && accessing && access[95:64] == DUMP)
      for (word = access[63:32]; word < access[63:32] + access[31:0]; word = word + 1)
        $fwrite(answers_log, "0 %h\n", memory.words[word]);
`else
  assign beats_moved = 0;
`endif

  `CORE core (
`ifdef MEMORY_WORDS
      .m_axi_arvalid(m_arvalid), .m_axi_arready(m_arready), .m_axi_araddr(m_araddr), .m_axi_arlen(m_arlen),
      .m_axi_arid(), .m_axi_arsize(), .m_axi_arburst(), .m_axi_arlock(), .m_axi_arcache(), .m_axi_arprot(),
      .m_axi_rvalid(m_rvalid), .m_axi_rready(m_rready), .m_axi_rdata(m_rdata), .m_axi_rresp(m_rresp),
      .m_axi_rlast(m_rlast), .m_axi_rid(1'b0),
      .m_axi_awvalid(m_awvalid), .m_axi_awready(m_awready), .m_axi_awaddr(m_awaddr), .m_axi_awlen(m_awlen),
      .m_axi_awid(), .m_axi_awsize(), .m_axi_awburst(), .m_axi_awlock(), .m_axi_awcache(), .m_axi_awprot(),
      .m_axi_wvalid(m_wvalid), .m_axi_wready(m_wready), .m_axi_wdata(m_wdata), .m_axi_wstrb(m_wstrb),
      .m_axi_wlast(m_wlast),
      .m_axi_bvalid(m_bvalid), .m_axi_bready(m_bready), .m_axi_bresp(m_bresp), .m_axi_bid(1'b0),
`endif
`ifdef IN_USER_BITS
      .s_axis_tuser(beat[FLAGS+1+:`IN_USER_BITS]),
`endif
`ifdef IRQ
      .irq(irq),
`endif
`ifdef ADDRESS_BITS
      .s_axil_awvalid(awvalid), .s_axil_awready(awready), .s_axil_awaddr(access[32+:`ADDRESS_BITS]),
      .s_axil_wvalid(wvalid), .s_axil_wready(wready), .s_axil_wdata(access[31:0]), .s_axil_wstrb(4'hf),
      .s_axil_bvalid(bvalid), .s_axil_bready(1'b1), .s_axil_bresp(bresp),
      .s_axil_arvalid(arvalid), .s_axil_arready(arready), .s_axil_araddr(access[32+:`ADDRESS_BITS]),
      .s_axil_rvalid(rvalid), .s_axil_rready(1'b1), .s_axil_rdata(rdata), .s_axil_rresp(rresp),
`endif
`ifdef STREAMS
      .s_axis_tvalid(in_valid), .s_axis_tready(in_ready), .s_axis_tlast(beat[FLAGS]),
      .s_axis_tdata(beat[0+:8*`IN_BYTES]), .s_axis_tkeep(beat[8*`IN_BYTES+:`IN_BYTES]),
      .m_axis_tvalid(out_valid), .m_axis_tready(out_ready), .m_axis_tlast(out_last),
      .m_axis_tdata(out_data), .m_axis_tuser(out_user),
`endif
      .aclk(aclk), .aresetn(aresetn)
  );
`ifndef STREAMS
  assign {in_ready, out_valid, out_last, out_data, out_user} = 0;
`endif
`ifndef IRQ
  assign irq = 0;
`endif
`ifndef ADDRESS_BITS
  assign {awready, wready, bvalid, arready, rvalid, bresp, rresp, rdata} = 0;
`endif

  probes probes ();

  assign idle = !in_valid && beats_read == beats_wanted && results_seen >= results_wanted
      && !accessing && accesses_read == accesses_wanted;
  assign stuck = quiet > patience;

  always @(posedge aclk)
    if (!aresetn) begin
      {cycle, beats_read, results_seen, accesses_read, quiet} <= 0;
      {in_valid, accessing, awvalid, wvalid, arvalid} <= 0;
      noise <= 16'hace1;
    end else begin
      noise <= {noise[14:0], noise[15] ^ noise[13] ^ noise[12] ^ noise[10]};
      cycle <= cycle + 1;
      quiet <= quiet + 1;
      if (idle || (in_valid && in_ready) || answered) quiet <= 0;

      if (in_valid && in_ready && beat[FLAGS]) $fwrite(frames_log, "%0d\n", cycle);
      if (!in_valid || in_ready) begin
        in_valid <= beats_read != beats_wanted && !in_idles;
        if (beats_read != beats_wanted && !in_idles) begin
          status = $fread(next_beat, beats_file);
          beat <= next_beat;
          beats_read <= beats_read + 1;
        end
      end

      // An unknown TVALID is logged too, and so fails the comparison.
      if (out_valid !== 1'b0 && out_ready) begin
        $fwrite(results_log, "%0d %h %h %h\n", cycle, out_valid & out_last, out_user, out_data);
        results_seen <= results_seen + 1;
        if (results_seen < results_wanted) quiet <= 0;
      end

      if (awready) awvalid <= 0;
      if (wready) wvalid <= 0;
      if (arready) arvalid <= 0;
      if (bvalid) $fwrite(answers_log, "%h 0\n", bresp);
      if (rvalid) $fwrite(answers_log, "%h %h\n", rresp, rdata);
      if (awaiting && irq) $fwrite(answers_log, "0 %h\n", beats_moved);
      if (!accessing || answered) begin
        accessing <= accesses_read != accesses_wanted;
        if (accesses_read != accesses_wanted) begin
          status = $fread(next_access, accesses_file);
          access <= next_access;
          {awvalid, wvalid} <= {2{next_access[95:64] == WRITE}};
          arvalid <= next_access[95:64] == READ;
          accesses_read <= accesses_read + 1;
        end
      end

      if (idle || stuck) begin
        $fflush(results_log);
        $fflush(answers_log);
      end
    end
endmodule
