"""The NNPE: executes an encoded program on its packed weights."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.nnpe.engine import Nnpe, Written
from hdforge.spec.nnpe import Program

# Small networks run on many samples at once, until a buffer holds about this much.
_BATCH_BYTES = 1 << 19


class ProgramRunner:
    """The host's part around `Nnpe`: bytes [samples, height, width, channels] in, and out."""

    def __init__(self, program: Program) -> None:
        self._program, self._nnpe = program, Nnpe(program.engine, program.image)
        per_sample = max(self._nnpe.used_granules * program.engine.granule, program.data_bytes)
        # The number of samples that it is best to give at a time.
        self.batch = max(_BATCH_BYTES // per_sample, 1)

    def __call__(
        self, codes: NDArray[np.uint8], watch: Callable[[Written], None] | None = None
    ) -> NDArray[np.uint8]:
        given, made = self._program.input, self._program.output
        data = np.zeros((len(codes), self._program.data_bytes), np.uint8)
        data[:, given.address : given.address + given.size] = given.pack(codes)
        self._nnpe.run(data, watch)
        return made.unpack(data[:, made.address : made.address + made.size])
