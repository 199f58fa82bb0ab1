"""What a CONV or POOL reads from memory: for each tile, its channels' settings and its weights."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hdforge.compiler.lower import Filters, Sweep
from hdforge.spec.network import WEIGHT_VALUES, OutputStage
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_isa import CHANNEL
from hdforge.spec.nnpe_numbers import (
    ACCUMULATOR_BITS,
    BIASED_BITS,
    MAX_CODE,
    PRODUCT_BITS,
    SCALED_BITS,
    pool_shift,
)
from hdforge.spec.params import ceil_div, require

_MOST_TILES = 1 << 14
_MOST_TILE_STEP = (1 << 12) - 1


@dataclass(frozen=True, eq=False)
class Stream:
    """Tiles that one instruction can run. Channels count in granules."""

    first_output: int
    outputs: int
    first_input: int
    tile_step: int
    x_taps: int
    vectors: int
    # [tiles, bytes]
    contents: NDArray[np.uint8]


def streams_of(sweep: Sweep, engine: Engine, *, source_granules: int) -> list[Stream]:
    """`source_granules` is the size of a pixel of the source."""
    if isinstance(sweep.reduce, Filters):
        return _conv_streams(sweep, sweep.reduce, engine, source_granules)
    taps = math.prod(sweep.window.kernel)
    weight = (taps if sweep.reduce == "sum" else 1) << pool_shift(taps)
    reach = np.full(sweep.shape.channels, weight)
    bias = _folded_bias(sweep, positive=reach, negative=0 * reach, inversions=0 * reach)
    entries = _entries(sweep.stage, bias, engine, multiple=engine.granule)
    parts = [(at, entries[at : at + _MOST_TILES]) for at in range(0, len(entries), _MOST_TILES)]
    return [Stream(at, len(part), at, 1, sweep.window.kernel[1], 1, part) for at, part in parts]


def _folded_bias(
    sweep: Sweep,
    *,
    positive: NDArray[np.int64],
    negative: NDArray[np.int64],
    inversions: NDArray[np.int64],
) -> NDArray[np.int64]:
    """The bias less what the zero point and the inverted products add, once no sum can overflow.

    `positive` and `negative` total each channel's weights of that sign, as magnitudes.
    """
    stage, offset = sweep.stage, inversions * ((1 << PRODUCT_BITS) - 1)
    centred = stage.bias - sweep.zero * (positive - negative)
    bias = centred - offset
    require(
        max((MAX_CODE * positive + offset).max(), np.abs(bias).max()) < 1 << ACCUMULATOR_BITS - 1,
        f"its sums could overflow the {ACCUMULATOR_BITS}-bit accumulators",
    )
    # Saturating the biased sum is harmless only where the scaled sum would saturate anyway.
    reach = np.maximum(centred + MAX_CODE * positive, MAX_CODE * negative - centred)
    at_limit = np.abs(stage.multiplier.astype(np.int64)) << BIASED_BITS - 1 >> stage.shift
    require(
        (
            (reach < 1 << BIASED_BITS - 1)
            | (at_limit >= 1 << SCALED_BITS - 2)
            | (stage.multiplier == 0)
        ).all(),
        f"its sums could need more than the output stage's {BIASED_BITS} bits",
    )
    return bias


def _entries(
    stage: OutputStage, bias: NDArray[np.int64], engine: Engine, *, multiple: int
) -> NDArray[np.uint8]:
    """[granules, bytes], for the channels padded to a `multiple`."""
    channels = np.zeros(len(bias) + -len(bias) % multiple, CHANNEL)
    for name in CHANNEL.names or ():
        channels[name][: len(bias)] = bias if name == "bias" else getattr(stage, name)
    return _whole_beats(
        channels.view(np.uint8).reshape(-1, engine.granule * CHANNEL.itemsize), engine
    )


def _whole_beats(rows: NDArray[np.uint8], engine: Engine) -> NDArray[np.uint8]:
    extra = -rows.shape[-1] % engine.bus_bytes
    return np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, extra)]) if extra else rows


def _conv_streams(sweep: Sweep, filters: Filters, engine: Engine, pixel: int) -> list[Stream]:
    outputs, _, x_taps, inputs = filters.codes.shape
    tally = np.array(
        [np.bincount(row.ravel(), minlength=len(WEIGHT_VALUES)) for row in filters.codes]
    )
    values = WEIGHT_VALUES.astype(np.int64)
    bias = _folded_bias(
        sweep,
        positive=tally @ values.clip(min=0),
        negative=tally @ -values.clip(max=0),
        inversions=tally[:, 1::2].sum(axis=1),
    )
    entries = _entries(sweep.stage, bias, engine, multiple=engine.rows)
    entries = entries.reshape(ceil_div(outputs, engine.rows), -1)

    # Neighbouring pixels are neighbours in the buffer, so a row of the kernel can be one run.
    apart = x_taps * ceil_div(inputs, engine.vector)
    run = (x_taps - 1) * pixel * engine.granule + inputs
    joins = (
        sweep.window.dilation[1] == 1
        and not filters.first.any()
        and ceil_div(run, engine.vector) < apart
    )
    tiles = []
    for tile, at in enumerate(range(0, outputs, engine.rows)):
        part = slice(at, at + engine.rows)
        first, block = _dense(filters.codes[part], filters.first[part], engine)
        if joins:
            block = _widened(block, pixel * engine.granule).reshape(*block.shape[:2], 1, -1)[
                ..., :run
            ]
        block = _widened(block, block.shape[3] + -block.shape[3] % engine.vector)
        contents = np.concatenate([entries[tile], _words(block, filters.bits, engine).ravel()])
        tiles.append((first, block.shape[3] // engine.vector, contents))
    return _merged(tiles, 1 if joins else x_taps, engine.granules(outputs), engine)


def _dense(
    codes: NDArray[np.uint8], first: NDArray[np.int64], engine: Engine
) -> tuple[int, NDArray[np.uint8]]:
    """A tile's first input granule, and its weights for every input from there on."""
    start = int(first.min()) // engine.granule
    shifts = first - start * engine.granule
    block = np.zeros((engine.rows, *codes.shape[1:3], shifts.max() + codes.shape[3]), np.uint8)
    for row, shift in enumerate(shifts.tolist()):
        block[row, :, :, shift : shift + codes.shape[3]] = codes[row]
    return start, block


def _widened(block: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    extra = size - block.shape[3]
    return np.pad(block, ((0, 0), (0, 0), (0, 0), (0, extra))) if extra else block


def _words(block: NDArray[np.uint8], bits: int, engine: Engine) -> NDArray[np.uint8]:
    """[words, bytes]: bit 0 of every lane's code, row by row, then bit 1, and so on."""
    lanes = (
        block.reshape(engine.rows, -1, engine.vector)
        .swapaxes(0, 1)
        .reshape(-1, 1, engine.rows * engine.vector)
    )
    planes = lanes & (1 << np.arange(bits, dtype=np.uint8))[:, None]
    return _whole_beats(
        np.packbits(planes.reshape(len(lanes), -1), axis=1, bitorder="little"), engine
    )


def _merged(
    tiles: list[tuple[int, int, NDArray[np.uint8]]], x_taps: int, granules: int, engine: Engine
) -> list[Stream]:
    """Joins neighbours of one length whose first inputs are evenly spaced."""
    streams, start = [], 0
    while start < len(tiles):
        first, vectors, _ = tiles[start]
        step = tiles[start + 1][0] - first if start + 1 < len(tiles) else 0
        step, end = step if 0 <= step <= _MOST_TILE_STEP else 0, start + 1
        while end < min(len(tiles), start + _MOST_TILES) and tiles[end][:2] == (
            first + (end - start) * step,
            vectors,
        ):
            end += 1
        at = start * engine.tile_granules
        outputs = min(end * engine.tile_granules, granules) - at
        contents = np.stack([tile[2] for tile in tiles[start:end]])
        streams.append(
            Stream(at, outputs, first, step * (end > start + 1), x_taps, vectors, contents)
        )
        start = end
    return streams
