"""One layer's learnable power-of-two quantiser."""

import torch
from torch import Tensor, nn

from hdforge.spec.nnpe_numbers import WEIGHT_BITS, weight_magnitudes

FEWEST_BITS, MOST_BITS = min(WEIGHT_BITS), max(WEIGHT_BITS)

# Where to look for the first scales: the top magnitude, in octaves from a channel's largest weight.
_TOP_OCTAVES = torch.arange(0, -3, -0.125)
_LEAST_PEAK = 1e-12


def nearest_power(values: Tensor, bits: int) -> Tensor:
    """The nearest weight that `bits` can hold: zero, or a signed power of two."""
    magnitudes = torch.tensor(weight_magnitudes(bits), dtype=values.dtype)
    midpoints = (magnitudes[1:] + magnitudes[:-1]) / 2
    return values.sign() * magnitudes[torch.bucketize(values.abs(), midpoints)]


def _quantise(rows: Tensor, log_scale: Tensor, bits: int) -> Tensor:
    scale, top = log_scale.exp2()[:, None], weight_magnitudes(bits)[-1]
    clipped = (rows / scale).clamp(-top, top)
    # Straight through: the bracket is exactly zero, but carries the gradient past the rounding.
    return scale * (nearest_power(clipped.detach(), bits) + (clipped - clipped.detach()))


@torch.no_grad()
def _fit_log_scale(rows: Tensor, bits: int) -> Tensor:
    """For each row, the candidate with the least squared error."""
    peak = rows.abs().amax(dim=1).clamp(min=_LEAST_PEAK)
    unclipped = (peak / weight_magnitudes(bits)[-1]).log2()
    errors = [
        (_quantise(rows, unclipped + octaves, bits) - rows).square().sum(dim=1)
        for octaves in _TOP_OCTAVES
    ]
    return unclipped + _TOP_OCTAVES[torch.stack(errors).argmin(dim=0)]


class Quantiser(nn.Module):
    """Learns a layer's width, which sets its range of exponents, and each output channel's scale.

    While `bits` lies between two widths, the weights are a blend of the two quantisations. That
    gives the task's loss a gradient with respect to the width, to set against the bit loss.
    """

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        rows = weight.flatten(1)
        self.count = weight.numel()
        self.bits = nn.Parameter(torch.tensor(float(MOST_BITS)))
        # One set of scales for each width, as a narrow layer does best to clip more.
        self.log_scales = nn.Parameter(torch.stack([_fit_log_scale(rows, b) for b in WEIGHT_BITS]))

    def forward(self, weight: Tensor) -> Tensor:
        rows = weight.flatten(1)
        if not self.bits.requires_grad:
            return self._at(rows, int(self.bits)).view_as(weight)
        narrow = min(int(self.bits.item()), MOST_BITS - 1)
        blend = self._at(rows, narrow).lerp(self._at(rows, narrow + 1), self.bits - narrow)
        return blend.view_as(weight)

    @torch.no_grad()
    def keep_in_range(self) -> None:
        self.bits.clamp_(FEWEST_BITS, MOST_BITS)

    def fix(self, bits: int) -> None:
        """End the search. From now on the weights are exact powers of two times their scale."""
        self.bits.requires_grad_(False).fill_(bits)

    def _at(self, rows: Tensor, bits: int) -> Tensor:
        return _quantise(rows, self.log_scales[bits - FEWEST_BITS], bits)
