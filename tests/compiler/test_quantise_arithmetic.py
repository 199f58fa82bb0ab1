import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hdforge.compiler.quantise.formats import matched_to_residual, one_scale
from hdforge.compiler.quantise.rounding import Rounder
from hdforge.compiler.quantise.stages import output_stage
from hdforge.compiler.reference import conv_sums
from hdforge.golden.nnpe.output_stage import requantise
from hdforge.spec.geometry import Shape, Window
from hdforge.spec.network import WEIGHT_VALUES

seeds = st.integers(0, 999)
codes = st.integers(0, 255)


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


windows = st.builds(
    Window, kernel=pairs(1, 3), stride=pairs(1, 3), dilation=pairs(1, 2), pad=pairs(-2, 4)
)


@given(windows, pairs(1, 5), pairs(1, 4), st.integers(1, 3), pairs(1, 2), codes, seeds)
def test_conv_sums_match_plain_loops(window, size, output, groups, each, zero, seed):
    random = np.random.default_rng(seed)
    source = random.integers(0, 256, (2, *size, groups * each[0]), np.uint8)
    weights = random.choice(WEIGHT_VALUES, (groups * each[1], *window.kernel, each[0]))
    shape = Shape(*output, len(weights))
    expected = np.zeros((2, *shape), int)
    for y, x, f, i, j in itertools.product(*map(range, (*shape, *window.kernel))):
        row = y * window.stride[0] - window.pad[0] + i * window.dilation[0]
        column = x * window.stride[1] - window.pad[1] + j * window.dilation[1]
        if 0 <= row < size[0] and 0 <= column < size[1]:
            seen = source[:, row, column].reshape(2, groups, -1)[:, f // each[1]].astype(int)
            expected[:, y, x, f] += (seen - zero) @ weights[f, i, j]
    assert np.array_equal(conv_sums(source, zero, weights, window, shape, groups), expected)


def test_sums_past_float32_are_exact():
    weights = np.full((1, 1, 1, 5000), 64, np.int8)
    weights[..., 0] = 1
    source = np.full((1, 1, 1, 5000), 255, np.uint8)
    sums = conv_sums(source, 0, weights, Window(), Shape(1, 1, 1), 1)
    assert int(sums.item()) == 255 * (4999 * 64 + 1)


@given(st.floats(-5, -0.5), st.floats(-300, 300), codes, codes, st.floats(0.01, 4), seeds)
def test_a_stage_gives_the_real_result(exponent, offset, zero, residual_zero, ratio, seed):
    random = np.random.default_rng(seed)
    shape, gain = Shape(1, 1, 2), np.array([1, -1]) * 10**exponent
    residual = one_scale(shape, residual_zero, ratio)
    target = matched_to_residual(one_scale(shape, zero, 1), residual)
    sums = np.rint(random.uniform(-300, 300, (200, 2)) / gain)
    added = random.integers(0, 256, sums.shape, np.uint8)
    stage = output_stage(gain, np.full(2, offset), target, largest_sum=2**25, residual=residual)
    real = sums * gain + offset + (added - float(residual_zero)) * ratio / target.scale + zero
    assert np.abs(requantise(sums, stage, added) - real.clip(0, 255)).max() < 0.55 + gain[0] / 2


@given(st.integers(1, 150), st.sampled_from([1, 4, 64]), seeds)
def test_the_rounder_solves_and_lands_on_the_grid(inputs, top, seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(2 * inputs, inputs)).astype(np.float32)
    covariance = rows.T @ rows + np.eye(inputs, dtype=np.float32)
    ideal = random.normal(0, top / 2, (inputs, 3)).astype(np.float32)
    rounder = Rounder(covariance, ideal)
    assert np.allclose(rounder.solve(covariance @ ideal), ideal, atol=top / 1000)
    rounded = rounder.round(ideal, np.ones((3, 1), np.float32), top, 0)
    assert np.isin(rounded, WEIGHT_VALUES[np.abs(WEIGHT_VALUES) <= top]).all()
