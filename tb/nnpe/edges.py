"""Programs whose every result lies on the edge between two codes.

A byte keeps only the top of a sum, so elsewhere a fault in a low bit seldom shows.
"""

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.nnpe.addresser import read_windows
from hdforge.golden.nnpe.sacc import Rows
from hdforge.spec.nnpe_isa import CHANNEL, Instruction, Opcode
from hdforge.spec.nnpe_numbers import BIASED_BITS, FRACTION_BITS, MULTIPLIER_BITS, POOL_SHIFT
from hdforge.tb.nnpe.programs import RawProgram


class EdgeProgram(RawProgram):
    """One less or one more in a sum gives another result, each for half of the channels."""

    def edge(self, opcode: Opcode, **fixed: int) -> None:
        """A single pixel, from buffers that keep what was loaded."""
        buffers = {"source_buffer": 0, "residual_buffer": 1, "target_buffer": 2}
        plain = {"height": 1, "width": 1, "table": 0, "low": 0, "high": 255, "y_start": 0}
        window = {"row": 32, "extent": 64, "y_tap_step": 32, "x_tile_step": 1}
        self.sweep(opcode, **buffers | plain | window | fixed)

    def _buffer(self, number: int) -> NDArray[np.uint8]:
        """[granules, bytes]"""
        start, granule = self.instructions[1 + number].external, self._engine.granule
        return self._loaded[start:][: self._granules * granule].reshape(-1, granule)

    def _sums(self, op: Instruction, tile: int, rows: Rows | None) -> NDArray[np.int64]:
        granules = op.vectors * self._engine.vector_granules if rows else 1
        source = self._buffer(op.source_buffer)[None]
        taps = read_windows(source, op, tile=tile, granules=granules, dtype=np.int64)[0]
        if rows:
            return rows.weights.astype(np.int64) @ taps.ravel() + rows.inversions
        return (taps.max(axis=0) if op.maximum else taps.sum(axis=0)) << POOL_SHIFT * op.pool_shift

    def _settings(self, op: Instruction, tile: int, rows: Rows | None, wild: int) -> NDArray:
        rng, sums = self._rng, self._sums(op, tile, rows)
        count = len(sums)
        channels = np.zeros(count, CHANNEL)
        channels["residual_multiplier"] = weight = rng.integers(0, 256, count)
        residual = self._buffer(op.residual_buffer)[op.residual :].ravel()[tile * count :][:count]
        edge = 2 * rng.integers(0, 255, count) + 1 << FRACTION_BITS - 1
        scaled = edge - op.add_residual * weight * residual

        multiplier = (2 ** rng.uniform(0, MULTIPLIER_BITS - 1, count)).astype(np.int64)
        # From there on a step of the sum skips no code; up to there the biased sum fits.
        least = np.maximum(np.log2(multiplier) - 4, 0)
        most = np.log2(multiplier * 2.0 ** (BIASED_BITS - 1) / (np.abs(scaled) + 1))
        shift = rng.uniform(least, np.minimum(most, 32)).astype(np.int64)
        just_reaches = -(-(scaled << shift) // multiplier)
        sign = rng.choice([1, -1], count)
        channels["bias"] = sign * (just_reaches - rng.integers(0, 2, count)) - sums
        channels["multiplier"], channels["shift"] = sign * multiplier, shift
        return channels
