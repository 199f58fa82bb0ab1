"""The host's side of the NNPE: put a program in memory, and run it on one input after another."""

import numpy as np
from numpy.typing import NDArray

from hdforge.driver.bus import DmaBus, check_identity
from hdforge.spec.errors import CheckError
from hdforge.spec.nnpe import Program
from hdforge.spec.nnpe_engine import KIND_ID, Control, Register, Status


class NnpeDriver:
    """Refuses an engine of another shape than `program` was laid out for.

    Each of `slots` is a DATA block, so that one input can be written while another is in use.
    """

    def __init__(self, bus: DmaBus, program: Program, *, slots: int = 1) -> None:
        check_identity(bus, kind=KIND_ID, shape=program.engine.shape_id)
        self._bus, self._program = bus, program
        self._code = bus.allocate(len(program.image))
        self._data = [bus.allocate(program.data_bytes) for _ in range(slots)]
        bus.write_memory(self._code, program.image)

    def input_address(self, slot: int = 0) -> int:
        return self._data[slot] + self._program.input.address

    def output_address(self, slot: int = 0) -> int:
        return self._data[slot] + self._program.output.address

    def run(self, codes: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The input tensor's bytes [height, width, channels] to the output tensor's."""
        self._bus.write_memory(
            self.input_address(), self._program.input.pack(codes[None]).tobytes()
        )
        self.start()
        return self.finish()

    def start(self, slot: int = 0) -> None:
        self._bus.write(Register.PROGRAM, [self._code, self._data[slot]])
        self._bus.write(Register.CONTROL, [Control.START])

    def finish(self, slot: int = 0) -> NDArray[np.uint8]:
        bus, made = self._bus, self._program.output
        bus.wait_for_interrupt()
        status = Status(int(bus.read(Register.STATUS)[0]))
        bus.write(Register.CONTROL, [Control.ACKNOWLEDGE])
        if status != Status.DONE:
            at = int(bus.read(Register.COUNTER)[0])
            raise CheckError(f"the engine stopped with {status.name} at instruction {at:#x}")
        stored = bus.read_memory(self.output_address(slot), made.size)
        return made.unpack(np.frombuffer(stored, np.uint8))[0]

    def counters(self) -> tuple[int, int]:
        """Of the last run: its cycles, and those in which the arrays waited for memory."""
        cycles, stalls = self._bus.read(Register.CYCLES, 2).tolist()
        return cycles, stalls
