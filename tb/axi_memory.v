// An AXI4 memory for the harness. A burst is answered `latency` cycles after its address, and then
// moves a beat in `share` of every 256 cycles. An address outside it gets DECERR, and a burst that
// breaks AXI4's rules gets SLVERR.
module axi_memory #(
    parameter BYTES = 32,
    parameter WORDS = 1024
) (
    input wire aclk, aresetn,
    input wire [31:0] latency, share,
    output reg [31:0] beats_moved,

    input wire arvalid, output wire arready, input wire [31:0] araddr, input wire [7:0] arlen,
    output reg rvalid, input wire rready, output reg [8*BYTES-1:0] rdata, output reg [1:0] rresp,
    output reg rlast,
    input wire awvalid, output wire awready, input wire [31:0] awaddr, input wire [7:0] awlen,
    input wire wvalid, output wire wready, input wire [8*BYTES-1:0] wdata,
    input wire [BYTES-1:0] wstrb, input wire wlast,
    output wire bvalid, input wire bready, output wire [1:0] bresp
);
  /* verilator lint_off WIDTH */
  localparam QUEUE = 16;
  // The harness fills it too.
  /* verilator lint_off MULTIDRIVEN */
  reg [8*BYTES-1:0] words[0:WORDS-1];
  /* verilator lint_on MULTIDRIVEN */

  function [1:0] response(input [31:0] address, input [7:0] length);
    if (address % BYTES != 0 || address % 4096 + (length + 1) * BYTES > 4096) response = 2'b10;
    else if (address / BYTES + length >= WORDS) response = 2'b11;
    else response = 2'b00;
  endfunction

  reg [31:0] now, noise;
  wire moves = noise[23:16] < share;

  // Bursts wait in order, between `next` and `end`.
  reg [31:0] read_address[0:QUEUE-1], read_due[0:QUEUE-1], write_address[0:QUEUE-1], write_due[0:QUEUE-1];
  reg [7:0] read_length[0:QUEUE-1], write_length[0:QUEUE-1], read_beat, write_beat;
  reg [1:0] write_response[0:QUEUE-1];
  reg [3:0] read_next, read_end, answer_next, write_next, write_end;
  wire [3:0] reads = read_end - read_next, writes = write_end - answer_next;

  assign arready = reads != QUEUE - 1;
  assign awready = writes != QUEUE - 1;
  assign wready = write_next != write_end && moves;
  assign bvalid = answer_next != write_next && now >= write_due[answer_next];
  assign bresp = write_response[answer_next];

  integer lane;
  reg [8*BYTES-1:0] merged;
  always @(posedge aclk)
    if (!aresetn) begin
      {now, beats_moved, rvalid, read_beat, write_beat} <= 0;
      {read_next, read_end, answer_next, write_next, write_end} <= 0;
      noise <= 1;
    end else begin
      now <= now + 1;
      noise <= noise * 1664525 + 1013904223;
      beats_moved <= beats_moved + (rvalid && rready) + (wvalid && wready);

      if (arvalid && arready) begin
        read_address[read_end] <= araddr;
        read_length[read_end] <= arlen;
        read_due[read_end] <= now + latency - 1;
        read_end <= read_end + 1;
      end
      if (rready) rvalid <= 0;
      if ((!rvalid || rready) && reads != 0 && now >= read_due[read_next] && moves) begin
        rvalid <= 1;
        rresp <= response(read_address[read_next], read_length[read_next]);
        rdata <= words[(read_address[read_next] / BYTES + read_beat) % WORDS];
        rlast <= read_beat == read_length[read_next];
        read_beat <= read_beat == read_length[read_next] ? 0 : read_beat + 1;
        read_next <= read_next + (read_beat == read_length[read_next]);
      end

      if (awvalid && awready) begin
        write_address[write_end] <= awaddr;
        write_length[write_end] <= awlen;
        write_response[write_end] <= response(awaddr, awlen);
        write_end <= write_end + 1;
      end
      if (wvalid && wready) begin
        merged = words[(write_address[write_next] / BYTES + write_beat) % WORDS];
        for (lane = 0; lane < BYTES; lane = lane + 1)
          if (wstrb[lane]) merged[8*lane+:8] = wdata[8*lane+:8];
        if (write_response[write_next] == 0) words[write_address[write_next] / BYTES + write_beat] = merged;
        if (wlast != (write_beat == write_length[write_next])) write_response[write_next] <= 2'b10;
        write_beat <= wlast ? 0 : write_beat + 1;
        write_due[write_next] <= now + latency;
        write_next <= write_next + wlast;
      end
      if (bvalid && bready) answer_next <= answer_next + 1;
    end
  /* verilator lint_on WIDTH */
endmodule
