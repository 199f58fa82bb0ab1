"""A run of frames with learning switched on and off, for the golden model and the RTL alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hdforge.driver.hd import HdDriver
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
        learner: Classifier | HdDriver,
        feed: Callable[[Phase, NDArray[np.uint8], NDArray[np.bool_]], None],
    ) -> None:
        """`feed` takes a phase, its frames [N, K], and which of them start a clip."""
        for phase, clips in self._split():
            if phase.action == "learn":
                learner.start_learning(phase.label)
            elif phase.action == "correct":
                learner.start_correcting(phase.label)
            frames = clips.reshape(-1, clips.shape[2])
            feed(phase, frames, np.arange(len(frames)) % clips.shape[1] == 0)
            if phase.action != "classify":
                learner.stop_learning()

    def golden(self, model: HdModel) -> tuple[list[Step], HdModel]:
        """Every frame's stages, and the model afterwards."""
        classifier, encode = Classifier(model), Encoder(model)
        steps: list[Step] = []

        def feed(_: Phase, frames: NDArray[np.uint8], starts: NDArray[np.bool_]) -> None:
            for vector, start in zip(encode(frames), starts, strict=True):
                steps.append(classifier.step(vector, clip_start=start))

        self.play(classifier, feed)
        return steps, classifier.model()

    def _split(self) -> Iterator[tuple[Phase, NDArray[np.uint8]]]:
        first = 0
        for phase in self.phases:
            yield phase, self.clips[first : first + phase.clips]
            first += phase.clips
