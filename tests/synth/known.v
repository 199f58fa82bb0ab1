// Blocks whose area and depth follow from how they are built.

// One LUT on every target.
module parity (input [3:0] i, output o);
  assign o = ^i;
endmodule

// Two LUTs that merge into one, if the block is flattened; then a flip-flop.
module pair (input a, b, output o);
  assign o = a ^ b;
endmodule
module stage (input aclk, input [2:0] i, output reg held);
  wire half, whole;
  pair low (i[0], i[1], half);
  pair high (half, i[2], whole);
  always @(posedge aclk) held <= whole;
endmodule

module feed (input i, output o);
  assign o = i;
endmodule

// One LUT a bit, beside a carry chain.
module adder (input aclk, input [15:0] a, b, output reg [15:0] sum);
  always @(posedge aclk) sum <= a + b;
endmodule

module ram #(parameter ADDRESS = 1, WIDTH = 1) (
    input aclk, write, input [ADDRESS-1:0] address, input [WIDTH-1:0] i, output reg [WIDTH-1:0] o);
  reg [WIDTH-1:0] words[0:(1 << ADDRESS) - 1];
  always @(posedge aclk) if (write) words[address] <= i;
  always @(posedge aclk) if (!write) o <= words[address];
endmodule

// 16 kbit, two modules down.
module store (input aclk, write, input [9:0] address, input [15:0] i, output [15:0] o);
  ram #(10, 16) inner (aclk, write, address, i, o);
endmodule

// Read without a clock.
module scratch (input aclk, write, input [3:0] to, from, i, output [3:0] o);
  reg [3:0] words[0:15];
  always @(posedge aclk) if (write) words[to] <= i;
  assign o = words[from];
endmodule

module multiplier (input [11:0] a, b, output [23:0] product);
  assign product = a * b;
endmodule

module delay (input aclk, i, output o);
  reg [15:0] taps;
  always @(posedge aclk) taps <= {taps[14:0], i};
  assign o = taps[15];
endmodule

module known (
    input aclk, write, input [15:0] a, b, output [15:0] sum, stored, output [3:0] noted,
    output held, scaled, late, inverted);
  // Three levels into `last`, through a block that is only a wire.
  wire one, fed, two;
  parity first (a[3:0], one);
  feed wire_only (one, fed);
  parity second ({fed, b[2:0]}, two);
  stage last (aclk, {two, a[5:4]}, held);

  // A level on each side of a multiplier without registers.
  wire [23:0] product;
  multiplier multiplier ({a[10:0], one}, b[11:0], product);
  stage after_multiplier (aclk, product[23:21], scaled);

  // `two` is written and not read through, so it adds nothing to the paths to `noted`.
  scratch scratch (aclk, write, a[3:0], b[3:0], {two, a[6:4]}, noted);

  adder adder (aclk, a, b, sum);
  store store (aclk, write, a[9:0], b, stored);
  delay delay (aclk, a[0], late);
  assign inverted = ~held;
endmodule
