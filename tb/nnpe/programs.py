"""Programs made instruction by instruction, with values that the compiler seldom or never gives."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.nnpe.sacc import Rows, unpack_weights
from hdforge.spec.nnpe_engine import BASE_ALIGNMENT, BUFFERS, Engine
from hdforge.spec.nnpe_isa import CHANNEL, INSTRUCTION_BYTES, Instruction, Opcode, Plane
from hdforge.spec.nnpe_numbers import POOL_SHIFT
from hdforge.spec.params import ceil_div
from hdforge.tb.common.words import generator

_MOST_INSTRUCTIONS = 320


class RawProgram:
    """Starts by filling the buffers with noise from DATA. Each result is stored after that."""

    def __init__(self, engine: Engine, *, granules: int) -> None:
        """Only the first `granules` of each buffer are used."""
        self._engine, self._granules, self._rng = engine, granules, generator()
        self.instructions = [Instruction(opcode=Opcode.CHECK, external=engine.shape_id)]
        self._streams = bytearray()
        self._stored = 0
        for buffer in range(BUFFERS):
            self._move(Opcode.LOAD, granules, target_buffer=buffer)
        self._loaded = self._noise(self._stored)

    def image(self) -> bytes:
        code = b"".join(op.encode() for op in [*self.instructions, Instruction(opcode=Opcode.END)])
        assert len(code) <= _MOST_INSTRUCTIONS * INSTRUCTION_BYTES
        return code.ljust(_MOST_INSTRUCTIONS * INSTRUCTION_BYTES, b"\0") + self._streams

    def data(self) -> bytes:
        rest = self._noise(self._stored + BASE_ALIGNMENT - len(self._loaded))
        return self._loaded.tobytes() + rest.tobytes()

    def store(self, buffer: int, first: int, extent: int) -> None:
        self._move(Opcode.STORE, extent, source_buffer=buffer, source=first)

    def cell(self, buffer: int, row: int) -> None:
        first = self._below(self._granules - len(Plane) * row + 1)
        self.instructions.append(
            Instruction(opcode=Opcode.CELL, source_buffer=buffer, source=first, row=row)
        )
        self.store(buffer, first + Plane.CELL_LOW * row, (len(Plane) - Plane.CELL_LOW) * row)

    def sweep(self, opcode: Opcode, *, wild: int = False, **fixed: int) -> Instruction:
        """A CONV or POOL, random but for `fixed`. With `wild`, its settings take any value."""
        below, rng = self._below, self._rng
        source, target, residual = rng.permutation(BUFFERS).tolist()
        loops = {name: 1 + below(2) for name in ("height", "width", "y_taps", "x_taps", "vectors")}
        per_tile = self._engine.tile_granules if opcode == Opcode.CONV else 1
        fields = loops | {"tiles": 1 + below(4), "last_tile_granules": 1 + below(per_tile)}
        row = 8 + below(8)
        fields |= {"row": row, "extent": row * (3 + below(2)), "pad": below(256)}
        fields |= {"y_start": row * (below(4) - 1), "y_step": row * below(3)}
        fields |= {"y_tap_step": row * below(3)}
        fields |= {"x_start": below(8) - 3, "x_step": below(4), "x_tap_step": below(4)}
        fields |= {"x_tile_step": below(3), "weight_bits": 2 + below(3), "maximum": below(2)}
        fields |= {"pool_shift": below(2), "add_residual": below(2), "table": int(below(6) == 0)}
        fields |= {"source": below(self._granules - 64), "source_buffer": source}
        fields |= {"target_buffer": target, "residual_buffer": residual}
        low, high = (0, 255) if below(3) else sorted((below(256), below(256)))
        fields |= {"low": low, "high": high}
        if opcode == Opcode.POOL:
            fields |= {"vectors": 1, "x_tile_step": 1}
        fields |= fixed
        pixel = fields["tiles"] * per_tile
        for role in ("target", "residual"):
            x_step = fields.setdefault(f"{role}_x_step", pixel + below(2))
            y_step = fields.setdefault(f"{role}_y_step", fields["width"] * x_step + below(2))
            span = (fields["height"] - 1) * y_step + (fields["width"] - 1) * x_step + pixel
            fields[role] = below(self._granules - span + 1)
            if role == "target":
                written = span
        words = fields["y_taps"] * fields["x_taps"] * fields["vectors"]
        op = Instruction(opcode=opcode, words=words, **fields)
        stream = b"".join(self._tile(op, tile, wild) for tile in range(op.tiles))
        external = _MOST_INSTRUCTIONS * INSTRUCTION_BYTES + len(self._streams)
        op = replace(op, external=external, beats=len(stream) // self._engine.bus_bytes)
        self._streams += stream
        self.instructions.append(op)
        self.store(op.target_buffer, op.target, written)
        return op

    def spread(self) -> dict[str, int]:
        """Fields that scatter a sweep's reads and writes over the whole of the buffers."""
        below, granules = self._below, self._granules
        row = 8 + below(granules // (1 + below(4)) - 8)
        rows = 1 + below(granules // row)
        fields = {"row": row, "extent": row * rows, "source": below(granules - row * rows + 1)}
        fields |= {"y_start": row * below(rows), "x_start": below(row) - 3}
        fields |= {name: row * below(2) for name in ("y_step", "y_tap_step")}
        fields |= {name: below(row // 2) for name in ("x_step", "x_tap_step")}
        for role in ("target", "residual"):
            x_step = 4 * self._engine.tile_granules + below(granules // 4)
            fields |= {f"{role}_x_step": x_step, f"{role}_y_step": 2 * x_step + below(32)}
        return fields

    def _below(self, limit: int) -> int:
        return int(self._rng.integers(limit))

    def _noise(self, size: int) -> NDArray[np.uint8]:
        extremes = self._rng.choice([0, 127, 128, 255, 255], size)
        anything = self._rng.integers(0, 256, size)
        return np.where(self._rng.random(size) < 0.3, extremes, anything).astype(np.uint8)

    def _move(self, opcode: Opcode, extent: int, **fields: int) -> None:
        """To or from the next free part of DATA, which starts anywhere in a beat."""
        engine = self._engine
        start = self._stored + self._below(3) * engine.granule
        self._stored = start + extent * engine.granule
        beats = ceil_div(self._stored, engine.bus_bytes) - start // engine.bus_bytes
        place = {"external": start, "in_data": 1, "beats": beats, "extent": extent}
        self.instructions.append(Instruction(opcode=opcode, **place, **fields))

    def _tile(self, op: Instruction, tile: int, wild: int) -> bytes:
        """Its settings, and then any weights."""
        engine, words, rows = self._engine, b"", None
        if op.opcode == Opcode.CONV:
            size = engine.word_beats(op.weight_bits) * engine.bus_bytes
            words = self._rng.bytes(op.words * size)
            stream = np.frombuffer(words, np.uint8).reshape(1, op.words, size)
            rows = unpack_weights(stream, op.weight_bits, engine)
        channels = self._settings(op, tile, rows, wild)
        entries = channels.view(np.uint8).reshape(len(channels) // engine.granule, -1)
        padded = np.pad(entries, ((0, 0), (0, -entries.shape[1] % engine.bus_bytes)))
        return padded.tobytes() + words

    def _settings(self, op: Instruction, tile: int, rows: Rows | None, wild: int) -> NDArray:
        """They bring most results into a byte's range. A POOL has no `rows`."""
        rng, count = self._rng, self._engine.rows if rows else self._engine.granule
        if rows:
            mean = rows.inversions + 128 * rows.weights.sum(axis=1, dtype=float)
            spread = 1 + 250 * np.linalg.norm(rows.weights, axis=1)
        else:
            unit = (1 if op.maximum else op.words) << POOL_SHIFT * op.pool_shift
            mean, spread = np.zeros(count), np.full(count, 256.0 * unit)
        sign = rng.choice([1, -1], count)
        biased = spread * (sign - (op.opcode == Opcode.POOL) / 2)
        excess = np.zeros(count)
        if wild:
            biased = sign * np.maximum(2 ** rng.uniform(8, 30.9, count), spread)
            excess = rng.choice([0, 0, 0, 2, *range(3, 28, 2)], count)
        multiplier = sign * np.rint(2 ** rng.uniform(8 * (not wild), 14.99, count))
        multiplier *= np.where(excess > 0, rng.choice([1, -1], count), 1)
        product = np.abs(biased).clip(spread, 2**26) * np.abs(multiplier)
        channels = np.zeros(count, CHANNEL)
        channels["bias"], channels["multiplier"] = biased - mean, multiplier
        channels["shift"] = (np.log2(product) - 13 - excess).clip(0, 31)
        channels["residual_multiplier"] = rng.integers(0, 256, count) >> rng.integers(0, 4, count)
        return channels
