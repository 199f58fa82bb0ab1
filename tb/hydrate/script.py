"""Clips with learning switched on and off, for the golden system and its driver alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hdforge.driver.hydrate import SystemDriver
from hdforge.golden.hydrate import System
from hdforge.spec.hd import Match
from hdforge.spec.network import Network, input_of
from hdforge.spec.video import Frame, VideoModel, VideoSpec
from hdforge.tb.hd.script import Phase, in_phases
from hdforge.tb.job import Job

SEEN_FILE = "seen.json"


def random_clip(spec: VideoSpec, length: int, *, seed: int) -> list[Frame]:
    rng = np.random.default_rng(seed)

    def noise(network: Network) -> NDArray[np.uint8]:
        return rng.integers(0, 256, input_of(network).shape, np.uint8)

    return [
        Frame(noise(spec.backbone), noise(spec.flow.network) if spec.flow else None)
        for _ in range(length)
    ]


@dataclass(frozen=True)
class Script:
    """With `preloads`, each clip starts from a window that already holds those vectors."""

    clips: list[list[Frame]]
    phases: list[Phase]
    preloads: list[NDArray[np.uint8]] | None = None

    def job(self, model: VideoModel) -> Job:
        arrays = {f"preload {at}": vectors for at, vectors in enumerate(self.preloads or [])}
        for at, clip in enumerate(self.clips):
            arrays[f"pixels {at}"] = np.array([frame.pixels for frame in clip])
            if model.spec.flow:
                arrays[f"flow {at}"] = np.array([frame.flow for frame in clip])
        return Job(model, {"phases": self.phases}, arrays)

    @classmethod
    def of(cls, job: Job) -> Self:
        phases, arrays = [Phase(*phase) for phase in job.settings["phases"]], job.arrays
        indices = range(sum(phase.clips for phase in phases))
        clips = [
            [
                Frame(pixels, arrays[f"flow {at}"][t] if job.model.spec.flow else None)
                for t, pixels in enumerate(arrays[f"pixels {at}"])
            ]
            for at in indices
        ]
        return cls(
            clips,
            phases,
            [arrays[f"preload {at}"] for at in indices] if "preload 0" in arrays else None,
        )

    def play(self, system: System | SystemDriver, matches: list[Match | None]) -> None:
        """Adds each frame's match to `matches` as it comes."""
        for _, span in in_phases(self.phases, system):
            for at in range(span.start, span.stop):
                if self.preloads:
                    system.preload(self.preloads[at])
                frames = [
                    f._replace(clip_start=t == 0 and not self.preloads)
                    for t, f in enumerate(self.clips[at])
                ]
                matches.extend(system.classify_all(frames))
