"""When to reset a core that has work under way."""

import random

from hdforge.tb.job import is_thorough


def reset_moments(cycles: int, *, few: int, thorough: int | None = None) -> list[int]:
    """`few` cycles from 1 to `cycles`. A job that asks for `thorough` gets that many, or all.

    A flag that misses its reset shows only if it is set in that very cycle.
    """
    count = (thorough or cycles) if is_thorough() else few
    return random.sample(range(1, cycles + 1), min(count, cycles))
