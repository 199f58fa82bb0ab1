"""A run of frames with learning switched on and off, for the golden model and the RTL alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.hd.classifier import Classifier, Step
from hdforge.golden.hd.encoder import Encoder
from hdforge.spec.hd import HdModel
from hdforge.tb.job import Job

# What the RTL learned, in the job's folder.
LEARNED_FILE = "learned.hdm"


class Phase(NamedTuple):
    action: Literal["classify", "learn", "correct"]
    label: str
    clips: int


class Learner(Protocol):
    @property
    def start_learning(self) -> Callable[[str], None]: ...

    @property
    def start_correcting(self) -> Callable[[str], None]: ...

    @property
    def stop_learning(self) -> Callable[[], None]: ...


def in_phases(phases: Sequence[Phase], learner: Learner) -> Iterator[tuple[Phase, slice]]:
    """Each phase and its clips, with `learner` in that phase's mode meanwhile."""
    first = 0
    for phase in phases:
        if phase.action == "learn":
            learner.start_learning(phase.label)
        elif phase.action == "correct":
            learner.start_correcting(phase.label)
        yield phase, slice(first, first + phase.clips)
        first += phase.clips
        if phase.action != "classify":
            learner.stop_learning()


@dataclass(frozen=True)
class Script:
    """`clips` is [clips, frames, K]; each phase takes the next few."""

    clips: NDArray[np.uint8]
    phases: list[Phase]

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(job.arrays["clips"], [Phase(*phase) for phase in job.settings["phases"]])

    @property
    def learns(self) -> bool:
        return any(phase.action != "classify" for phase in self.phases)

    def play(
        self,
        learner: Learner,
        feed: Callable[[Phase, NDArray[np.uint8], NDArray[np.bool_]], None],
    ) -> None:
        """`feed` takes a phase, its frames [N, K], and which of them start a clip."""
        _, length, features = self.clips.shape
        for phase, span in in_phases(self.phases, learner):
            frames = self.clips[span].reshape(-1, features)
            feed(phase, frames, np.arange(len(frames)) % length == 0)

    def golden(self, model: HdModel) -> tuple[list[Step], HdModel]:
        """Every frame's stages, and the model afterwards."""
        classifier, encode = Classifier(model), Encoder(model)
        steps: list[Step] = []

        def feed(_: Phase, frames: NDArray[np.uint8], starts: NDArray[np.bool_]) -> None:
            for vector, start in zip(encode(frames), starts, strict=True):
                steps.append(classifier.step(vector, clip_start=start))

        self.play(classifier, feed)
        return steps, classifier.model()
