"""The host's side of the HD core: load a model, steer learning, and read back what was learned."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from hdforge.driver.bus import Bus, bits_to_words, check_identity, words_to_bits
from hdforge.spec.errors import CheckError, InputError
from hdforge.spec.hd import HdModel, Match
from hdforge.spec.hd_core import (
    COUNTERS_PER_WORD,
    KIND_ID,
    RESULT,
    STATUS_FIELDS,
    TAG_IN_USE,
    Fault,
    Flag,
    HdCoreSpec,
    HdHardware,
    Mode,
    Register,
)
from hdforge.spec.params import require
from hdforge.spec.registers import WORD_BYTES

_ABSENT = 0xFFFF


def decode_result(packet: bytes, user: int) -> Match | None:
    """None for a frame of the wrong length."""
    if user & Flag.MALFORMED:
        return None
    label, runner_up, distance, runner_up_distance, frames = np.frombuffer(packet, RESULT)[0].item()
    return Match(
        label=None if label == _ABSENT else label,
        distance=None if label == _ABSENT else distance,
        runner_up=None if runner_up == _ABSENT else runner_up,
        runner_up_distance=None if runner_up == _ABSENT else runner_up_distance,
        frames=frames,
        full=bool(user & Flag.FULL),
        learned=bool(user & Flag.LEARNED),
    )


def exemplar_words(model: HdModel) -> NDArray[np.uint32]:
    """[classes, words], in the order of the core's address space."""
    return bits_to_words(model.counters > 0)


class HdDriver:
    """Keeps the class names, and the counters of the classes that are not on the chip.

    Its learning calls are those of the golden `Classifier`. Frames may keep arriving meanwhile.
    """

    def __init__(self, bus: Bus, model: HdModel) -> None:
        check_identity(bus, kind=KIND_ID, shape=HdCoreSpec(model, HdHardware()).shape_id)
        slots, banks = bus.read(Register.CLASS_SLOTS, 2).tolist()
        self._spec = HdCoreSpec(model, HdHardware(class_slots=slots, counter_banks=banks))
        self._bus, self._model = bus, model
        self._classes, self._counters = list(model.spec.classes), list(model.counters)
        # Bank to class, the one used longest ago first.
        self._resident: dict[int, int] = {}
        self._new_name: str | None = None

    def load(self) -> None:
        """Write the exemplars. Call this first, and again after a reset."""
        self._bus.write(Register.PAUSE, [1])
        self._command(Mode.STOPPED)
        for label, counters in enumerate(self._counters):
            self._bus.write(self._spec.exemplar_address(label), bits_to_words(counters > 0))
        self._bus.write(Register.CLASSES, [len(self._classes)])
        self._resident, self._new_name = {}, None
        self._bus.write(Register.PAUSE, [0])

    def start_learning(self, name: str) -> None:
        """Bundle the frames that follow into the class `name`, which may be new."""
        with self._paused():
            self._require_stopped()
            if name in self._classes:
                self._start_on(Mode.EXTEND, name)
                return
            bank = self._free_bank(keep=None)
            self._command(Mode.NEW)
            self._new_name, self._new_bank = name, bank

    def start_correcting(self, name: str) -> None:
        """Call `serve` whenever the core raises `irq` or flags a result NEEDS_COUNTERS."""
        require(name in self._classes, f"the model has no class {name!r}")
        with self._paused():
            self._require_stopped()
            self._start_on(Mode.CORRECT, name)

    def stop_learning(self) -> None:
        with self._paused():
            self._command(Mode.STOPPED)
            (classes,) = self._bus.read(Register.CLASSES).tolist()
            if self._new_name is not None and classes > len(self._classes):
                self._resident[self._new_bank] = len(self._classes)
                self._classes.append(self._new_name)
                self._counters.append(self._read_bank(self._new_bank))
            self._new_name = None

    def serve(self) -> None:
        """Swap in the counters that a correction waits for, if one does."""
        status = self.status()
        if status["waiting"]:
            self._swap_in(status["needed"], keep=status["label"])

    def status(self) -> dict[str, int]:
        (word,), fields = self._bus.read(Register.STATUS).tolist(), {}
        for name, bits in STATUS_FIELDS.items():
            word, fields[name] = divmod(word, 1 << bits)
        return fields

    def model(self) -> HdModel:
        """What the core has learned. Its exemplars are read back too, and must agree."""
        dimensions = self._model.spec.dimensions
        with self._paused():
            self._require_stopped()
            for bank, label in self._resident.items():
                self._counters[label] = self._read_bank(bank)
            for label, counters in enumerate(self._counters):
                words = self._bus.read(self._spec.exemplar_address(label), self._spec.words)
                if (words_to_bits(words, dimensions) != (counters > 0)).any():
                    raise CheckError(f"the exemplar of class {label} does not match its counters")
        learned = np.array(self._counters, np.int16).reshape(-1, dimensions)
        return self._model.with_classes(self._classes, learned)

    @contextmanager
    def _paused(self) -> Iterator[None]:
        self._bus.write(Register.PAUSE, [1])
        try:
            self.serve()
            yield
        finally:
            self._bus.write(Register.PAUSE, [0])

    def _require_stopped(self) -> None:
        require(self.status()["mode"] == Mode.STOPPED, "learning is already on")

    def _start_on(self, mode: Mode, name: str) -> None:
        label = self._classes.index(name)
        if label not in self._resident.values():
            self._swap_in(label, keep=None)
        self._command(mode, label)

    def _command(self, mode: Mode, label: int = 0) -> None:
        self._bus.write(Register.COMMAND, [label << 8 | mode])
        fault = Fault(self.status()["fault"])
        if fault == Fault.TABLE_FULL:
            raise InputError(f"the class table is full ({self._spec.class_slots})")
        if fault:
            raise CheckError(f"the core refused {mode.name}: {fault.name}")

    def _free_bank(self, *, keep: int | None) -> int:
        """The lowest bank not in use, as the core picks it, after saving one if all are."""
        banks = range(self._spec.hardware.counter_banks)
        if len(self._resident) == len(banks):
            bank = next(bank for bank, label in self._resident.items() if label != keep)
            self._counters[self._resident[bank]] = self._read_bank(bank)
            self._bus.write(Register.TAGS + WORD_BYTES * bank, [0])
            del self._resident[bank]
        return next(bank for bank in banks if bank not in self._resident)

    def _swap_in(self, label: int, *, keep: int | None) -> None:
        bank = self._free_bank(keep=keep)
        padded = np.zeros(self._spec.counter_words * COUNTERS_PER_WORD, "<i2")
        padded[: self._model.spec.dimensions] = self._counters[label]
        self._bus.write(self._spec.counters_address(bank), padded.view("<u4"))
        self._bus.write(Register.TAGS + WORD_BYTES * bank, [TAG_IN_USE | label])
        self._resident[bank] = label

    def _read_bank(self, bank: int) -> NDArray[np.int16]:
        words = self._bus.read(self._spec.counters_address(bank), self._spec.counter_words)
        return words.astype("<u4").view("<i2")[: self._model.spec.dimensions]
