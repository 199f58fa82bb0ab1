"""The two classes with the least distance."""

import numpy as np
from numpy.typing import NDArray

Ranked = tuple[int, int] | tuple[None, None]


def nearest(sums: NDArray[np.int64]) -> tuple[Ranked, Ranked]:
    """(class, distance) of the winner and the runner-up; a tie goes to the lowest index."""
    ranked: list[Ranked] = [(int(c), int(sums[c])) for c in np.argsort(sums, kind="stable")[:2]]
    winner, runner_up, *_ = [*ranked, (None, None), (None, None)]
    return winner, runner_up
