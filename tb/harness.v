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
    // Nothing has moved for `PATIENCE cycles.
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

  // Once `steady` results are out, both streams stall at random.
  reg [31:0] steady;
  reg [15:0] noise;
  integer steady_file;
  initial begin
    steady_file = $fopen("steady.txt", "r");
    status = $fscanf(steady_file, "%d", steady);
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

  // A record of accesses.bin: write, address, data.
  reg [95:0] next_access, access;
  reg accessing, awvalid, wvalid, arvalid;
  wire awready, wready, bvalid, arready, rvalid;
  wire [1:0] bresp, rresp;
  wire [31:0] rdata;

  `CORE core (
`ifdef IN_USER_BITS
      .s_axis_tuser(beat[FLAGS+1+:`IN_USER_BITS]),
`endif
`ifdef IRQ
      .irq(),
`endif
`ifdef ADDRESS_BITS
      .s_axil_awvalid(awvalid), .s_axil_awready(awready), .s_axil_awaddr(access[32+:`ADDRESS_BITS]),
      .s_axil_wvalid(wvalid), .s_axil_wready(wready), .s_axil_wdata(access[31:0]), .s_axil_wstrb(4'hf),
      .s_axil_bvalid(bvalid), .s_axil_bready(1'b1), .s_axil_bresp(bresp),
      .s_axil_arvalid(arvalid), .s_axil_arready(arready), .s_axil_araddr(access[32+:`ADDRESS_BITS]),
      .s_axil_rvalid(rvalid), .s_axil_rready(1'b1), .s_axil_rdata(rdata), .s_axil_rresp(rresp),
`endif
      .s_axis_tvalid(in_valid), .s_axis_tready(in_ready), .s_axis_tlast(beat[FLAGS]),
      .s_axis_tdata(beat[0+:8*`IN_BYTES]), .s_axis_tkeep(beat[8*`IN_BYTES+:`IN_BYTES]),
      .m_axis_tvalid(out_valid), .m_axis_tready(out_ready), .m_axis_tlast(out_last),
      .m_axis_tdata(out_data), .m_axis_tuser(out_user),
      .aclk(aclk), .aresetn(aresetn)
  );
`ifndef ADDRESS_BITS
  assign {awready, wready, bvalid, arready, rvalid, bresp, rresp, rdata} = 0;
`endif

  probes probes ();

  assign idle = !in_valid && beats_read == beats_wanted && results_seen >= results_wanted
      && !accessing && accesses_read == accesses_wanted;
  assign stuck = quiet > `PATIENCE;

  always @(posedge aclk)
    if (!aresetn) begin
      {cycle, beats_read, results_seen, accesses_read, quiet} <= 0;
      {in_valid, accessing, awvalid, wvalid, arvalid} <= 0;
      noise <= 16'hace1;
    end else begin
      noise <= {noise[14:0], noise[15] ^ noise[13] ^ noise[12] ^ noise[10]};
      cycle <= cycle + 1;
      quiet <= quiet + 1;
      if (idle || (in_valid && in_ready) || bvalid || rvalid) quiet <= 0;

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
      if (!accessing || bvalid || rvalid) begin
        accessing <= accesses_read != accesses_wanted;
        if (accesses_read != accesses_wanted) begin
          status = $fread(next_access, accesses_file);
          access <= next_access;
          {awvalid, wvalid, arvalid} <= next_access[64] ? 3'b110 : 3'b001;
          accesses_read <= accesses_read + 1;
        end
      end

      if (idle || stuck) begin
        $fflush(results_log);
        $fflush(answers_log);
      end
    end
endmodule
