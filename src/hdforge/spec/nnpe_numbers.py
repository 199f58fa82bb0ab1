"""The NNPE's number formats. `golden/nnpe` gives the arithmetic that uses them."""

import math

# An activation is a byte u that stands for (u - zero) * scale.
MAX_CODE = 255

# A weight's code is a sign in bit 0, and above it a magnitude m: 0, or 2^(m - 1). A layer of 2 or 3
# bits leaves out the top bits of m.
WEIGHT_BITS = (2, 3, 4)
MAX_WEIGHT_BITS = max(WEIGHT_BITS)

# A lane negates by inverting its product, which adds all ones; the bias takes that off again.
PRODUCT_BITS = 14
ACCUMULATOR_BITS = 32
# A pool's result is shifted up by this much, so that its bias has fractions to work with.
POOL_SHIFT = 6

# The output stage: the biased sum saturates to what one DSP multiplies, and the scaled sum keeps
# FRACTION_BITS below the output's last bit.
BIASED_BITS = 27
MULTIPLIER_BITS = 16
SHIFT_BITS = 5
SCALED_BITS = 19
FRACTION_BITS = 7

# One table serves both functions, as tanh(x) = 2 * sigmoid(2x) - 1. Entry u is for the argument
# (u - TABLE_ZERO) / TABLE_STEPS; it is sigmoid * 256, which is also 128 + 128 * tanh(argument / 2).
TABLE_ZERO = 128
TABLE_STEPS = 20
SIGMOID = tuple(
    min(round(256 / (1 + math.exp((TABLE_ZERO - code) / TABLE_STEPS))), MAX_CODE)
    for code in range(MAX_CODE + 1)
)

# An LSTM's cell state is signed; its output has the tanh table's format.
CELL_BITS = 16
CELL_FRACTION_BITS = 11


def weight_magnitudes(bits: int) -> tuple[int, ...]:
    """By their code m."""
    return (0, *(1 << shift for shift in range((1 << bits - 1) - 1)))


def pool_shift(taps: int) -> int:
    """A large window does without the shift, which would take its sum past BIASED_BITS."""
    return POOL_SHIFT if taps << POOL_SHIFT + MAX_CODE.bit_length() < 1 << BIASED_BITS - 2 else 0
