"""Settings for distilling a network into power-of-two weights."""

from pydantic import Field

from hdforge.spec.nnpe_numbers import WEIGHT_BITS
from hdforge.spec.params import Params


class Distillation(Params):
    """docs/power-of-two-training.md explains each key."""

    mean_bits: float = Field(default=2.79, ge=min(WEIGHT_BITS), le=max(WEIGHT_BITS))
    bit_loss: float = Field(default=0.1, gt=0)
    teacher_weight: float = Field(default=0.9, ge=0, le=1)
    temperature: float = Field(default=2, gt=0)
    epochs: int = Field(default=4, ge=1, le=10_000)
    search_share: float = Field(default=0.3, gt=0, lt=1)
    batch_size: int = Field(default=128, ge=2)
    learning_rate: float = Field(default=1e-3, gt=0, le=1)
    seed: int = Field(default=0, ge=0, lt=1 << 63)
