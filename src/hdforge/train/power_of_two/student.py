"""The student: a copy of the teacher that sees its weights through quantisers."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from tabulate import tabulate
from torch import Tensor, nn

from hdforge.spec.params import require
from hdforge.train.power_of_two.quantiser import FEWEST_BITS, Quantiser

# In these, the first axis of every weight is the output channel.
_LAYERS = (nn.Conv1d, nn.Conv2d, nn.Linear, nn.LSTM)


@dataclass(frozen=True)
class LayerBits:
    """`name` is the weight's key in the module's `state_dict`."""

    name: str
    weights: int
    bits: int
    # Where the bit loss had brought the width when it was rounded.
    learned_bits: float


@dataclass(frozen=True)
class Student:
    """`module` is of the teacher's class, with no trace of the quantisers but its weights."""

    module: nn.Module
    layers: tuple[LayerBits, ...]

    @property
    def mean_bits(self) -> float:
        return _mean([layer.bits for layer in self.layers], [each.weights for each in self.layers])

    def __str__(self) -> str:
        rows = [(each.name, each.weights, each.learned_bits, each.bits) for each in self.layers]
        table = tabulate(rows, ["layer", "weights", "learned", "bits"], floatfmt=".2f", intfmt=",")
        return f"{table}\n{self.mean_bits:.2f} bits a weight"


def _mean(bits: Sequence[int], counts: Sequence[int]) -> float:
    return float(np.average(bits, weights=counts))


def round_widths(learned: Sequence[float], counts: Sequence[int], *, mean_bits: float) -> list[int]:
    """The nearest whole widths, but the layers that need a bit least give it up to fit the mean."""
    bits = [round(width) for width in learned]
    narrowed = []
    while _mean(bits, counts) > mean_bits:
        wide = [layer for layer, width in enumerate(bits) if width > FEWEST_BITS]
        narrowed.append(min(wide, key=lambda layer: (learned[layer] - bits[layer], -counts[layer])))
        bits[narrowed[-1]] -= 1
    # A large layer may have made room for the small ones before it.
    for layer in reversed(narrowed):
        bits[layer] += 1
        if _mean(bits, counts) > mean_bits:
            bits[layer] -= 1
    return bits


def _weights_of(module: nn.Module) -> dict[str, nn.Parameter]:
    weights = {}
    for name, parameter in module.named_parameters():
        path, _, attribute = name.rpartition(".")
        owner = module.get_submodule(path)
        if isinstance(owner, _LAYERS) and attribute.startswith("weight"):
            weights[name] = parameter
        else:
            require(
                parameter.squeeze().ndim < 2,
                f"teacher: cannot quantise {name} of a {type(owner).__name__}; "
                "weights must belong to Conv1d, Conv2d, Linear or LSTM",
            )
    require(weights, "teacher: has no Conv1d, Conv2d, Linear or LSTM layer")
    return weights


class Learner:
    """The student during training. `module` keeps float weights, which gather small updates."""

    def __init__(self, teacher: nn.Module) -> None:
        self.module = copy.deepcopy(teacher).to("cpu", torch.float32).requires_grad_()
        self.weights = _weights_of(self.module)
        self.quantisers = [Quantiser(weight) for weight in self.weights.values()]
        self.counts = [quantiser.count for quantiser in self.quantisers]
        self.learned_bits: list[float] = []

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.func.functional_call(self.module, self._quantised(), (inputs,))

    def mean_bits(self) -> Tensor:
        """Differentiable while the widths are being learned."""
        totals = [quantiser.bits * quantiser.count for quantiser in self.quantisers]
        return torch.stack(totals).sum() / sum(self.counts)

    def fix_widths(self, mean_bits: float) -> None:
        self.learned_bits = [quantiser.bits.item() for quantiser in self.quantisers]
        widths = round_widths(self.learned_bits, self.counts, mean_bits=mean_bits)
        for quantiser, bits in zip(self.quantisers, widths, strict=True):
            quantiser.fix(bits)

    @torch.no_grad()
    def finish(self) -> Student:
        for name, values in self._quantised().items():
            self.weights[name].copy_(values)
        self.module.zero_grad()
        layers = [
            LayerBits(name, quantiser.count, int(quantiser.bits), learned)
            for name, quantiser, learned in zip(
                self.weights, self.quantisers, self.learned_bits, strict=True
            )
        ]
        return Student(self.module.eval(), tuple(layers))

    def _quantised(self) -> dict[str, Tensor]:
        pairs = zip(self.weights.items(), self.quantisers, strict=True)
        return {name: quantiser(weight) for (name, weight), quantiser in pairs}
