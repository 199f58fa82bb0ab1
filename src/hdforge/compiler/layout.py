"""A quantised network as the program of one engine."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from typing import Any

from hdforge.compiler.allocate import Allocation, Box, Place, Step, roles_of
from hdforge.compiler.lower import Filters, Lowering, OnChip, Sweep
from hdforge.compiler.streams import Stream, streams_of
from hdforge.spec.errors import InputError
from hdforge.spec.network import Network
from hdforge.spec.nnpe import DataLayout, Origin, Program
from hdforge.spec.nnpe_engine import BASE_ALIGNMENT, Engine
from hdforge.spec.nnpe_isa import INSTRUCTION_BYTES, PLACE_BITS, Instruction, Opcode, Plane
from hdforge.spec.nnpe_numbers import pool_shift
from hdforge.spec.params import ceil_div, require

MAX_INSTRUCTIONS = 500_000
INPUT, OUTPUT = "(input)", "(output)"

# Where an operand is, and which part of its tensor lies there.
Operand = tuple[Place, Box]


def lay_out(network: Network, engine: Engine) -> Program:
    return _Layout(network, engine).program()


@contextmanager
def _blaming(layer: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"layer {layer}: {error}") from None


def _aligned(size: int) -> int:
    return size + -size % BASE_ALIGNMENT


class _Layout:
    def __init__(self, network: Network, engine: Engine) -> None:
        self._network, self._engine = network, engine
        self._ends = network.input.tensor, network.output.tensor
        self._lowering = Lowering(network, engine)
        self._plan = Allocation(self._lowering, engine, first=self._ends[0], last=self._ends[1])
        self._emitted: list[tuple[Instruction, Origin]] = []
        self._constants = bytearray()
        self._streams: dict[tuple[int, int], list[tuple[int, Stream]]] = {}
        self._in_data: dict[str, int] = {}
        self._data_bytes = 0

    def program(self) -> Program:
        engine, (first, last) = self._engine, self._ends
        tensors = self._network.tensors
        given, made = (
            DataLayout(self._address(n), tensors[n].shape, engine.granule) for n in self._ends
        )
        given = replace(given, fold=self._lowering.fold, zero=tensors[first].zero)

        self._emit(Origin(INPUT), opcode=Opcode.CHECK, external=engine.shape_id)
        if first in self._plan.places:
            self._transfer(Opcode.LOAD, INPUT, first, self._resident(first))
        for step in self._plan.steps:
            with _blaming(step.operation.layer):
                if isinstance(step.operation, OnChip):
                    self._on_chip(step.operation)
                else:
                    self._sweep(step.operation, step)
        if last in self._plan.places:
            self._transfer(Opcode.STORE, OUTPUT, last, self._resident(last))
        self._emit(Origin(OUTPUT), opcode=Opcode.END)

        # The constants follow the instructions, whose number is known only now.
        code_bytes, encoded = len(self._emitted) * INSTRUCTION_BYTES, []
        instructions = []
        for instruction, origin in self._emitted:
            if (
                instruction.opcode in (Opcode.LOAD, Opcode.CONV, Opcode.POOL)
                and not instruction.in_data
            ):
                instruction = replace(instruction, external=instruction.external + code_bytes)
            with _blaming(origin.layer):
                encoded.append(instruction.encode())
            instructions.append(instruction)
        origins = tuple(origin for _, origin in self._emitted)
        image = b"".join([*encoded, self._constants])
        return Program(engine, image, tuple(instructions), origins, given, made, self._data_bytes)

    def _emit(self, origin: Origin, **fields: Any) -> None:
        require(
            len(self._emitted) < MAX_INSTRUCTIONS,
            f"the program passes {MAX_INSTRUCTIONS:,} instructions; use a larger engine",
        )
        self._emitted.append((Instruction(**fields), origin))

    def _constant(self, contents: bytes) -> int:
        address = len(self._constants)
        self._constants += contents.ljust(_aligned(len(contents)), b"\0")
        return address

    def _address(self, tensor: str) -> int:
        if tensor not in self._in_data:
            self._in_data[tensor] = self._data_bytes
            self._data_bytes += _aligned(math.prod(self._plan.sizes[tensor]) * self._engine.granule)
        return self._in_data[tensor]

    def _resident(self, tensor: str) -> Operand:
        return self._plan.places[tensor], Box.whole(self._plan.sizes[tensor])

    def _move(
        self, opcode: Opcode, origin: Origin, external: int, place: Place, *, in_data: bool
    ) -> None:
        engine, side = self._engine, "target" if opcode == Opcode.LOAD else "source"
        beats = ceil_div(
            external % engine.bus_bytes + place.granules * engine.granule, engine.bus_bytes
        )
        fields = {side: place.address, f"{side}_buffer": place.buffer, "extent": place.granules}
        self._emit(origin, opcode=opcode, external=external, in_data=in_data, beats=beats, **fields)

    def _transfer(self, opcode: Opcode, layer: str, tensor: str, operand: Operand) -> None:
        """One instruction for each run of the box that is unbroken in memory."""
        (place, box), (_, width, pixel) = operand, self._plan.sizes[tensor]
        if not box.volume:
            return
        whole_pixels = len(box.granules) == pixel
        rows = box.y[:1] if whole_pixels and len(box.x) == width else box.y
        starts = list(product(rows, box.x[:1] if whole_pixels else box.x))
        run, granule = box.volume // len(starts), self._engine.granule
        for index, (y, x) in enumerate(starts):
            external = (
                self._address(tensor) + ((y * width + x) * pixel + box.granules.start) * granule
            )
            part = Place(place.buffer, place.address + index * run, run)
            origin = Origin(layer, (y, x, box.granules.start * granule))
            self._move(opcode, origin, external, part, in_data=True)

    def _on_chip(self, operation: OnChip) -> None:
        place, origin = self._plan.places[operation.tensor], Origin(operation.layer)
        plane = place.granules // len(Plane)
        if operation.contents is None:
            fields = {"source_buffer": place.buffer, "source": place.address, "row": plane}
            self._emit(origin, opcode=Opcode.CELL, **fields)
        else:
            skipped = Plane.CELL_LOW * plane
            state = Place(place.buffer, place.address + skipped, place.granules - skipped)
            self._move(
                Opcode.LOAD, origin, self._constant(operation.contents), state, in_data=False
            )

    def _streams_of(self, sweep: Sweep) -> list[tuple[int, Stream]]:
        """Stored once, however many steps of an LSTM use them."""
        key = id(sweep.reduce), id(sweep.stage)
        if key not in self._streams:
            pixel = self._plan.sizes[sweep.source.tensor][2]
            streams = streams_of(sweep, self._engine, source_granules=pixel)
            self._streams[key] = [(self._constant(s.contents.tobytes()), s) for s in streams]
        return self._streams[key]

    def _sweep(self, sweep: Sweep, step: Step) -> None:
        staging, views = step.staging or {}, roles_of(sweep)
        for results, touched in self._plan.pieces(sweep, step.piece):
            operands = {
                role: (staging[role], touched[role])
                if role in staging
                else self._resident(view.tensor)
                for role, view in views.items()
            }
            for role in [role for role in staging if role != "target"]:
                self._transfer(Opcode.LOAD, sweep.layer, views[role].tensor, operands[role])
            for address, stream in self._streams_of(sweep):
                for part in self._parts(sweep, stream, results):
                    self._compute(sweep, address, stream, part, operands)
            if "target" in staging:
                self._transfer(Opcode.STORE, sweep.layer, sweep.target.tensor, operands["target"])

    def _parts(self, sweep: Sweep, stream: Stream, results: Box) -> list[Box]:
        """The stream's share of `results`; pixel by pixel if a tile's weights do not fit."""
        start, stop = results.granules.start, results.granules.stop
        granules = range(
            max(start, stream.first_output), min(stop, stream.first_output + stream.outputs)
        )
        words = sweep.window.kernel[0] * stream.x_taps * stream.vectors
        if isinstance(sweep.reduce, Filters) and words > self._engine.weight_words:
            return [
                Box(range(y, y + 1), range(x, x + 1), granules)
                for y in results.y
                for x in results.x
            ]
        return [results._replace(granules=granules)] if granules else []

    def _compute(
        self, sweep: Sweep, address: int, stream: Stream, part: Box, operands: dict[str, Operand]
    ) -> None:
        engine, window, stage = self._engine, sweep.window, sweep.stage
        # Only a pool is ever cut between channels, and its tiles are single granules.
        skipped = part.granules.start - stream.first_output
        if isinstance(sweep.reduce, Filters):
            tiles = len(stream.contents)
            last = len(part.granules) - (tiles - 1) * engine.tile_granules
            fields = {
                "opcode": Opcode.CONV,
                "weight_bits": sweep.reduce.bits,
                "last_tile_granules": last,
            }
        else:
            tiles, shifted = len(part.granules), pool_shift(math.prod(window.kernel)) > 0
            fields = {
                "opcode": Opcode.POOL,
                "maximum": sweep.reduce == "max",
                "pool_shift": shifted,
            }

        for role, view in roles_of(sweep).items():
            place, box = operands[role]
            pixel, row = len(box.granules), len(box.x) * len(box.granules)
            channel = view.channel // engine.granule - box.granules.start
            fields[f"{role}_buffer"] = place.buffer
            if role != "source":
                y, x = part.y.start + view.y - box.y.start, part.x.start + view.x - box.x.start
                fields[role] = place.address + y * row + x * pixel + channel + part.granules.start
                fields |= {f"{role}_x_step": pixel, f"{role}_y_step": row}
                continue
            fields |= {"source": place.address, "extent": box.volume, "row": row}
            for axis, (name, unit) in enumerate((("y", row), ("x", pixel))):
                fields |= self._axis(name, sweep, axis, part[axis], box[axis], unit)
            fields["x_start"] += channel + stream.first_input + skipped

        corner = (part.y.start + sweep.target.y, part.x.start + sweep.target.x)
        self._emit(
            Origin(
                sweep.layer, (*corner, sweep.target.channel + part.granules.start * engine.granule)
            ),
            external=address + skipped * stream.contents.shape[1],
            beats=tiles * stream.contents.shape[1] // engine.bus_bytes,
            pad=0 if sweep.reduce == "max" else sweep.zero,
            x_tile_step=stream.tile_step,
            tiles=tiles,
            height=len(part.y),
            width=len(part.x),
            y_taps=window.kernel[0],
            x_taps=stream.x_taps,
            vectors=stream.vectors,
            words=window.kernel[0] * stream.x_taps * stream.vectors,
            add_residual=sweep.residual is not None,
            low=stage.low,
            high=stage.high,
            table=stage.table,
            **fields,
        )

    @staticmethod
    def _axis(
        name: str, sweep: Sweep, axis: int, results: range, held: range, unit: int
    ) -> dict[str, int]:
        window = sweep.window
        start = (results.start * window.stride[axis] - window.pad[axis] - held.start) * unit
        # A step that is never taken is left out, as it may not fit its field.
        step = window.stride[axis] * unit * (len(results) > 1)
        tap_step = window.dilation[axis] * unit * (window.kernel[axis] > 1)
        furthest = start + (len(results) - 1) * step + (window.kernel[axis] - 1) * tap_step
        require(
            furthest + 2 * unit < 1 << PLACE_BITS - 1, "its padding reaches past the engine's limit"
        )
        return {f"{name}_start": start, f"{name}_step": step, f"{name}_tap_step": tap_step}
