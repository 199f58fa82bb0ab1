"""The classifier frame by frame, with learning, as the core and its driver behave together."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.hd.learner import bundle, exemplar
from hdforge.golden.hd.nearest import nearest
from hdforge.golden.hd.search import distances, pack
from hdforge.spec.hd import HdModel, Match
from hdforge.spec.model import MAX_CLASSES
from hdforge.spec.params import require


@dataclass(frozen=True)
class Step:
    """Every stage's output for one frame."""

    vector: NDArray[np.bool_]
    distances: NDArray[np.int64]
    sums: NDArray[np.int64]
    match: Match


class Classifier:
    """Every frame is classified first, and then learned from if learning is on.

    Bundling reaches the exemplar only when learning stops, and that clears the window. A
    correction changes both exemplars at once.
    """

    def __init__(self, model: HdModel) -> None:
        self._model = model
        self._classes = list(model.spec.classes)
        self._counters = model.counters.copy()
        self._exemplars = pack(exemplar(self._counters))
        self._window: deque[NDArray[np.int64]] = deque(maxlen=model.spec.window)
        self._name: str | None = None
        # The counters being bundled into; None while correcting.
        self._draft: NDArray[np.int16] | None = None
        self._bundled = False

    def start_learning(self, name: str) -> None:
        """Bundle the frames that follow into the class `name`, which may be new."""
        require(self._name is None, "learning is already on")
        if name in self._classes:
            self._draft = self._counters[self._classes.index(name)]
        else:
            require(len(self._classes) < MAX_CLASSES, f"the class table is full ({MAX_CLASSES})")
            self._draft = np.zeros(self._model.spec.dimensions, np.int16)
        self._name, self._bundled = name, False

    def start_correcting(self, name: str) -> None:
        """Move each frame that is not matched as `name` from the wrong class to that one."""
        require(self._name is None, "learning is already on")
        require(name in self._classes, f"the model has no class {name!r}")
        self._name = name

    def stop_learning(self) -> None:
        name, draft, self._name, self._draft = self._name, self._draft, None, None
        if name is None or draft is None or not self._bundled:
            return
        if name not in self._classes:
            self._classes.append(name)
            self._counters = np.pad(self._counters, ((0, 1), (0, 0)))
            self._exemplars = np.pad(self._exemplars, ((0, 1), (0, 0)))
        self._store(self._classes.index(name), draft)
        self.clear_window()

    def clear_window(self) -> None:
        self._window.clear()

    def step(self, vector: NDArray[np.bool_], *, clip_start: bool = False) -> Step:
        """Take one encoded frame."""
        if clip_start:
            self.clear_window()
        self._window.append(distances(pack(vector), self._exemplars))
        sums = np.add.reduce(self._window)
        (label, distance), (runner_up, runner_up_distance) = nearest(sums)
        match = Match(
            label=label,
            distance=distance,
            runner_up=runner_up,
            runner_up_distance=runner_up_distance,
            frames=len(self._window),
            full=len(self._window) == self._window.maxlen,
            learned=self._learn(vector, label),
        )
        return Step(vector, self._window[-1], sums, match)

    def model(self) -> HdModel:
        """What has been learned so far; a class still being bundled is as it was."""
        return self._model.with_classes(self._classes, self._counters.copy())

    def _learn(self, vector: NDArray[np.bool_], matched: int | None) -> bool:
        limits = self._model.spec.counter_range
        if self._draft is not None:
            self._draft, self._bundled = bundle(self._draft, vector, limits), True
            return True
        if self._name is None or matched is None or self._classes[matched] == self._name:
            return False
        right = self._classes.index(self._name)
        self._store(right, bundle(self._counters[right], vector, limits))
        self._store(matched, bundle(self._counters[matched], ~vector, limits))
        return True

    def _store(self, label: int, counters: NDArray[np.int16]) -> None:
        self._counters[label], self._exemplars[label] = counters, pack(exemplar(counters))
