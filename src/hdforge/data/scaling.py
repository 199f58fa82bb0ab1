"""Features of any range as the 8 bits that the HD classifier takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdforge.spec.hd import FEATURE_BITS
from hdforge.spec.hd_training import Scaling
from hdforge.spec.params import require

Floats = NDArray[np.float64]

_TOP = (1 << FEATURE_BITS) - 1
_VALUES_FOR_FITTING = 1 << 22
_VALUES_AT_ONCE = 1 << 18
# Input is on another scale if most of it lies this many ranges outside the model's.
_FAR = 4


def fit_scaling(values: NDArray[Any], scaling: Scaling, source: str) -> tuple[Floats, Floats]:
    """Offset and scale [K] for `values` [..., K]."""
    rows = values.reshape(-1, values.shape[-1])
    features = rows.shape[1]
    if scaling == "none":
        require(
            rows.min() >= 0 and rows.max() <= _TOP,
            f"{source}: with 'scaling: none' values must lie in 0 to {_TOP}, not {_range(rows)}",
        )
    if scaling == "none" or (scaling == "auto" and _fills_eight_bits(rows)):
        return np.zeros(features), np.ones(features)
    low, high = _usual_range(rows.reshape(-1, 1) if scaling == "shared" else rows)
    with np.errstate(over="ignore"):
        span = high - low
        # A constant column may vary in a class learned later, most likely as the others do.
        span[span == 0] = np.median(span[span > 0]) if span.any() else _TOP
        scale = _TOP / span
    require(
        np.isfinite([span, scale]).all(), f"{source}: values of {_range(rows)} cannot be scaled"
    )
    return np.resize(low, features), np.resize(scale, features)


def scaled(values: NDArray[Any], offset: Floats, scale: Floats, source: str) -> NDArray[np.uint8]:
    """`values` [..., K] in 8 bits. Outliers are clipped; input on another scale is refused."""
    if not offset.any() and (scale == 1).all():
        if values.dtype == np.uint8:
            return values
        require(
            not (values.min() >= 0 and values.max() <= 1 and (values % 1).any()),
            f"{source}: values lie in 0 to 1, but the model takes 0 to {_TOP}",
        )
    rows = values.reshape(-1, len(offset))
    features = np.empty(rows.shape, np.uint8)
    step, far = _VALUES_AT_ONCE // len(offset), 0
    for start in range(0, len(rows), step):
        with np.errstate(over="ignore"):
            exact = (rows[start : start + step] - offset) * scale
        far += int(np.count_nonzero((exact < -_FAR * _TOP) | (exact > (_FAR + 1) * _TOP)))
        features[start : start + step] = np.rint(exact.clip(0, _TOP))
    require(
        2 * far <= rows.size,
        f"{source}: most values ({_range(rows)}) lie far outside the model's range "
        f"({_range(np.array([offset, offset + _TOP / scale]))}); scale them as in training",
    )
    return features.reshape(values.shape)


def _range(values: NDArray[Any]) -> str:
    return f"{float(values.min()):.4g} to {float(values.max()):.4g}"


def _fills_eight_bits(rows: NDArray[Any]) -> bool:
    """Whole numbers in 0 to 255, of which nine in ten varying columns span a quarter or more."""
    low, high = rows.min(axis=0).astype(float), rows.max(axis=0).astype(float)
    if low.min() < 0 or high.max() > _TOP or (high - low).max() < _TOP / 2:
        return False
    whole = rows.dtype.kind != "f" or np.array_equal(rows, rows.astype(np.uint8))
    return whole and bool(np.mean((high - low)[high > low] >= _TOP / 4) >= 0.9)


def _usual_range(rows: NDArray[Any]) -> tuple[Floats, Floats]:
    """Each column's range without its outliers."""
    sample, most = rows, _VALUES_FOR_FITTING // rows.shape[1]
    if len(rows) > most:
        sample = rows[np.random.default_rng(0).integers(len(rows), size=most)]
    ordered = np.sort(sample.T.astype(np.float64, order="C"))
    ranks = np.rint(np.array([0.01, 0.1, 0.9, 0.99]) * (len(sample) - 1)).astype(int)
    low, inner_low, inner_high, high = ordered[:, ranks].T
    with np.errstate(over="ignore"):
        reach = np.where(inner_high > inner_low, inner_high - inner_low, np.inf)
        low, high = np.maximum(low, inner_low - reach), np.minimum(high, inner_high + reach)
    # In a column that is nearly always the same, the rare values are all there is to see.
    rare = low == high
    return np.where(rare, rows.min(axis=0), low), np.where(rare, rows.max(axis=0), high)
