import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdforge.data.pixels import check_peak, fit_pixels, to_pixels
from hdforge.spec.errors import InputError

BYTES = np.arange(256, dtype=np.uint8).reshape(4, 8, 8, 1)
STANDARD = {
    "uint8": BYTES,
    "int64": BYTES.astype(np.int64),
    "float 0..255": BYTES.astype(np.float32),
    "float16 0..1": (BYTES / 255).astype(np.float16),
    "float32 0..1": BYTES.astype(np.float32) / 255,
    "widened to 16 bits": BYTES.astype(np.uint16) * 257,
    "widened, as int32": BYTES.astype(np.int32) * 257,
}
OTHER = {
    "-1..1": BYTES / 127.5 - 1,
    "-0.5..0.5": BYTES / 255 - 0.5,
    "standardised": (BYTES / 255 - 0.13) / 0.31,
    "int8": (BYTES.astype(int) - 128).astype(np.int8),
    "12 bits": BYTES.astype(np.uint16) * 16,
    "16 bits": BYTES.astype(np.uint16) * 256,
    "tiny": BYTES * 1e-6,
    "kelvin": BYTES / 10 + 280,
}
RANGES = STANDARD | OTHER


@pytest.mark.parametrize("trained", STANDARD)
def test_standard_scales_give_the_bytes(trained):
    pixels, spec = fit_pixels(STANDARD[trained], "set")
    assert pixels.dtype == np.uint8 and np.array_equal(pixels, BYTES)
    for values in STANDARD.values():
        assert np.array_equal(to_pixels(values, spec, "set"), BYTES)


@pytest.mark.parametrize("trained", RANGES)
def test_another_range_is_converted_or_refused(trained):
    pixels, spec = fit_pixels(RANGES[trained], "set")
    assert len(np.unique(pixels)) == 256
    assert np.array_equal(to_pixels(RANGES[trained], spec, "set"), pixels)
    wrong = []
    for name, values in RANGES.items():
        try:
            converted = to_pixels(values, spec, "set")
        except InputError:
            continue
        if np.abs(converted.astype(int) - pixels).max() > spec.max_value / 200:
            wrong.append(name)
    # A range well inside the model's looks like images of low contrast.
    inside = {"-1..1": ["-0.5..0.5"], "standardised": ["-0.5..0.5"]}
    assert wrong == inside.get(trained, [])


@given(
    low=st.sampled_from([0, -1, 1, -128, 0.3]) | st.floats(-1e5, 1e5),
    span=st.sampled_from([1, 2, 16, 255, 4095]) | st.floats(1e-2, 1e6),
    whole=st.booleans(),
)
def test_training_images_convert_alike_as_test_images(low, span, whole):
    values = low + np.linspace(0, span + 2 * whole, 256).reshape(BYTES.shape)
    values = np.rint(values).astype(np.int64) if whole else values
    pixels, spec = fit_pixels(values, "set")
    assert pixels.dtype == spec.dtype and pixels.min() < pixels.max()
    assert (np.diff(pixels.ravel().astype(int)) >= 0).all()
    assert np.array_equal(to_pixels(values, spec, "set"), pixels)


def test_slight_overshoot_is_clipped():
    _, spec = fit_pixels(OTHER["-1..1"], "set")
    pixels = to_pixels(OTHER["-1..1"] * 1.1, spec, "set")
    assert (pixels.flat[0], pixels.flat[-1]) == (0, 255)


def test_the_peak_tells_small_integer_scales_apart():
    for pixels, peak in [
        (BYTES, 255),
        (BYTES // 2, 255),
        (BYTES // 16, 255),
        (BYTES * 0, 255),
        (BYTES // 128 * 255, 1),
    ]:
        check_peak(pixels, peak, "set")
    for pixels, peak in [
        (BYTES // 128, 255),
        (np.tile(BYTES // 16, (5, 1, 1, 1)), 255),
        (BYTES, 16),
        (BYTES, 1),
    ]:
        with pytest.raises(InputError, match=f"reached {peak}"):
            check_peak(pixels, peak, "set")


def test_blank_training_images_are_refused():
    with pytest.raises(InputError, match="every pixel is 0"):
        fit_pixels(BYTES * 0, "set")
