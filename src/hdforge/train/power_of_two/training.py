"""Teacher-student distillation with a bit loss."""

import math
from collections.abc import Iterator

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from hdforge.progress import log, track
from hdforge.spec.errors import CheckError, InputError
from hdforge.spec.params import ceil_div, require
from hdforge.train.power_of_two.settings import Distillation
from hdforge.train.power_of_two.student import Learner, Student

# How many bits a width could move in the whole search, however many steps that has.
_WIDTH_TRAVEL = 8
# A small data set is gone through more often: the widths need this many steps to settle.
_LEAST_STEPS = 100


def distil(
    teacher: nn.Module,
    inputs: ArrayLike | Tensor,
    labels: ArrayLike | Tensor,
    settings: Distillation | None = None,
) -> Student:
    """Train a copy of `teacher`, a trained classifier, to have power-of-two weights.

    `teacher` maps a batch of `inputs` to logits [samples, classes]; `labels` are class indices.
    """
    settings = settings or Distillation()
    x, y = _samples(inputs, labels)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(settings.seed)
        learner = Learner(teacher)
        logits = _teacher_logits(learner.module, x, settings.batch_size)
        require(
            y.min() >= 0 and y.max() < logits.shape[1],
            f"labels: run from {y.min()} to {y.max()}, but the teacher has "
            f"classes 0 to {logits.shape[1] - 1}",
        )
        _train(learner, x, y, logits, settings)
    return learner.finish()


def distillation_loss(
    logits: Tensor, teacher_logits: Tensor, labels: Tensor, settings: Distillation
) -> Tensor:
    soft, target = ((z / settings.temperature).log_softmax(1) for z in (logits, teacher_logits))
    divergence = functional.kl_div(soft, target, reduction="batchmean", log_target=True)
    # Softening shrinks the gradient by the square of the temperature.
    from_teacher = settings.temperature**2 * divergence
    return functional.cross_entropy(logits, labels).lerp(from_teacher, settings.teacher_weight)


def _tensor(values: ArrayLike | Tensor, name: str) -> Tensor:
    try:
        return torch.as_tensor(values).detach().cpu()
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name}: give one array of numbers ({error})") from None


def _samples(inputs: ArrayLike | Tensor, labels: ArrayLike | Tensor) -> tuple[Tensor, Tensor]:
    x, y = _tensor(inputs, "inputs"), _tensor(labels, "labels")
    require(x.is_floating_point(), f"inputs: are {x.dtype}; give the floats that the teacher takes")
    require(x.ndim > 1 and len(x) > 1, "inputs: give at least two samples, along the first axis")
    require(x.isfinite().all(), "inputs: hold NaN or infinity")
    require(
        y.shape in [(len(x),), (len(x), 1)] and (y == y.long()).all(),
        f"labels: give one class index for each of the {len(x)} samples",
    )
    return x.float(), y.long().flatten()


@torch.no_grad()
def _teacher_logits(teacher: nn.Module, x: Tensor, batch_size: int) -> Tensor:
    teacher.eval()
    try:
        first = teacher(x[:2])
    except (RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"teacher: fails on inputs of shape {list(x.shape)}: {cause}") from error
    require(
        isinstance(first, Tensor) and first.ndim == 2 and len(first) == 2 and first.shape[1] > 1,
        "teacher: must give one tensor of logits [samples, classes], for two classes or more",
    )
    logits = torch.cat([teacher(batch) for batch in track(x.split(batch_size), "Teacher")])
    require(logits.isfinite().all(), "teacher: gives NaN or infinity")
    require(
        logits.min() < 0 or not torch.allclose(logits.sum(1), torch.tensor(1.0), atol=1e-3),
        "teacher: gives probabilities, not logits; take off its last Softmax",
    )
    return logits


def _batches(samples: int, per_epoch: int) -> Iterator[Tensor]:
    while True:
        yield from torch.randperm(samples).tensor_split(per_epoch)


def _train(learner: Learner, x: Tensor, y: Tensor, logits: Tensor, settings: Distillation) -> None:
    # Batches are of even size, and never of one sample, which batch norm cannot take.
    per_epoch = min(ceil_div(len(x), settings.batch_size), len(x) // 2)
    steps = max(settings.epochs * per_epoch, _LEAST_STEPS)
    search_steps = max(int(steps * settings.search_share), 1)
    scales = [quantiser.log_scales for quantiser in learner.quantisers]
    widths = [quantiser.bits for quantiser in learner.quantisers]
    optimiser = torch.optim.Adam(
        [
            {"params": [*learner.module.parameters(), *scales], "lr": settings.learning_rate},
            {"params": widths, "lr": _WIDTH_TRAVEL / search_steps},
        ]
    )
    # Constant during the search, then half a cosine down to nothing.
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser,
        lambda step: (
            math.cos(math.pi / 2 * max(step - search_steps, 0) / (steps - search_steps)) ** 2
        ),
    )
    learner.module.train()
    batches = _batches(len(x), per_epoch)
    for step in track(range(steps), "Distilling"):
        if step == search_steps:
            learner.fix_widths(settings.mean_bits)
            log.info("Widths fixed at %.2f bits a weight", learner.mean_bits())
        batch = next(batches)
        loss = distillation_loss(learner(x[batch]), logits[batch], y[batch], settings)
        loss = loss + settings.bit_loss * (learner.mean_bits() - settings.mean_bits).relu()
        if not loss.isfinite():
            raise CheckError(f"training diverged at step {step}; lower learning_rate")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        for quantiser in learner.quantisers:
            quantiser.keep_in_range()
