"""Every write to the data buffers, as the golden model makes it and as the probe shows it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.nnpe import ProgramRunner
from hdforge.golden.nnpe.engine import Written
from hdforge.spec.nnpe import Program
from hdforge.spec.nnpe_isa import PLACE_BITS, Opcode
from hdforge.tb.harness import Probe

RUNS_FILE = "runs.json"
PROBE = Probe("writes", "data_buffers.write_valid", ["data_buffers.write_payload"])


def first_difference(
    program: Program, run: ProgramRunner, codes: NDArray[np.uint8], observed: Iterator[int | None]
) -> tuple[NDArray[np.uint8], dict[str, Any] | None]:
    """The golden output for one input, and where `observed` first departs from its writes."""
    found: list[dict[str, Any]] = []

    def compare(written: Written) -> None:
        order = _in_hardware_order(program, written)
        expected = _payloads(written, order)
        seen = list(islice(observed, len(expected)))
        if seen != expected and not found:
            found.append(_describe(program, written, order, expected, seen))

    return run(codes[None], compare)[0], found[0] if found else None


def _in_hardware_order(program: Program, written: Written) -> NDArray[np.int64]:
    """Indices into [pixels, granules]: the engine finishes a tile before it starts the next."""
    pixels, granules = written.places.shape
    indices = np.arange(pixels * granules).reshape(pixels, granules)
    per_tile = {Opcode.CONV: program.engine.tile_granules, Opcode.POOL: 1}
    step: int = per_tile.get(Opcode(program.instructions[written.index].opcode)) or granules
    return np.concatenate([indices[:, at : at + step].ravel() for at in range(0, granules, step)])


def _payloads(written: Written, order: NDArray[np.int64]) -> list[int]:
    contents = written.contents[0].reshape(len(order), -1)[order]
    where = (written.buffer << PLACE_BITS | written.places.ravel()[order]).astype("<u4")
    rows = np.hstack([contents, where[:, None].view(np.uint8)])
    return [
        int.from_bytes(row, "little") for row in rows.view(f"V{rows.shape[1]}").ravel().tolist()
    ]


def _describe(
    program: Program,
    written: Written,
    order: NDArray[np.int64],
    expected: Sequence[int],
    seen: Sequence[int | None],
) -> dict[str, Any]:
    size, op = program.engine.granule, program.instructions[written.index]
    origin = program.origins[written.index]
    at = next(
        (i for i, (a, b) in enumerate(zip(expected, seen, strict=False)) if a != b), len(seen)
    )
    golden, rtl = expected[at], seen[at] if at < len(seen) else None
    differing = golden ^ (golden + 1 if rtl is None else rtl)
    byte = ((differing & -differing).bit_length() - 1) // 8
    misplaced = byte >= size
    byte *= not misplaced
    pixel, granule = divmod(int(order[at]), written.places.shape[1])
    if op.opcode == Opcode.CELL:
        pixel, granule = 0, pixel
    offsets = (*divmod(pixel, op.width), granule * size + byte)
    return {
        "stage": origin.layer,
        "instruction": f"{written.index} ({Opcode(op.opcode).name})",
        "coordinate": [
            start + offset for start, offset in zip(origin.corner, offsets, strict=True)
        ],
        "golden": golden >> 8 * byte & 0xFF,
        "rtl": "a write to another place" if misplaced else rtl and rtl >> 8 * byte & 0xFF,
    }
