"""The shape of a model's images, and how users' values become the core's integer pixels."""

from typing import Literal

from pydantic import Field

from hdforge.spec.params import Params

MAX_IMAGE_SIDE = 4096


class ImageSpec(Params):
    """A value v becomes the pixel round((v - offset) * scale), clipped to `pixel_bits`."""

    height: int = Field(ge=1, le=MAX_IMAGE_SIDE)
    width: int = Field(ge=1, le=MAX_IMAGE_SIDE)
    channels: Literal[1, 3] = 1
    pixel_bits: Literal[8, 16] = 8
    offset: float = 0.0
    scale: float = Field(default=1.0, gt=0)
    # The brightest training pixel, by which input on another scale (0..16, 0..255) is noticed.
    peak: int | None = Field(default=None, ge=1)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def pixels(self) -> int:
        return self.height * self.width

    @property
    def max_value(self) -> int:
        return (1 << self.pixel_bits) - 1

    @property
    def dtype(self) -> str:
        return f"<u{self.pixel_bits // 8}"
