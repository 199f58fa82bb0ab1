"""HyDRATE as one system, with the calls of its driver."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.hd.classifier import Classifier, Step
from hdforge.golden.hd.encoder import Encoder
from hdforge.golden.hydrate.preprocessor import preprocess
from hdforge.golden.nnpe import ProgramRunner
from hdforge.spec.hd import Match
from hdforge.spec.video import Frame, Programs, VideoModel

# Told each stage's name and output, in order.
Watcher = Callable[[str, NDArray[np.uint8] | Step], None]


class System:
    def __init__(
        self, model: VideoModel, programs: Programs, watch: Watcher = lambda *_: None
    ) -> None:
        self._model, self._watch = model, watch
        self._runners = {name: ProgramRunner(p) for name, p in vars(programs).items() if p}
        self._encode, self._classifier = Encoder(model.classifier), Classifier(model.classifier)
        self._recent: deque[NDArray[np.uint8]] = deque(maxlen=model.spec.hd.window)
        self.start_learning = self._classifier.start_learning
        self.start_correcting = self._classifier.start_correcting
        self.stop_learning = self._classifier.stop_learning

    def model(self) -> VideoModel:
        return self._model.with_classifier(self._classifier.model())

    def classify(self, frame: Frame) -> Match | None:
        """The match for the window that ends with `frame`; None until the window is full."""
        self._model.spec.check_frame(frame)
        codes = preprocess(frame.pixels, self._model.spec.pixel_table)
        self._watch("preprocessor", codes)
        features = [self._run("backbone", codes)]
        if frame.flow is not None:
            features.append(self._run("flow", frame.flow))
        vector = self._run("per_frame", np.concatenate(features, axis=None).reshape(1, 1, -1))
        if not self._model.spec.recurrent:
            return self._match(vector, clip_start=frame.clip_start)
        if frame.clip_start:
            self._recent.clear()
        self._recent.append(vector)
        if len(self._recent) < self._model.spec.hd.window:
            return None
        return self._match(self._run("per_window", np.concatenate(self._recent)), clip_start=True)

    def classify_all(self, frames: Iterable[Frame]) -> Iterator[Match | None]:
        return map(self.classify, frames)

    def preload(self, vectors: NDArray[np.uint8]) -> None:
        """Start an LSTM's window from earlier outputs of `per_frame`, [frames, 1, channels]."""
        self._recent.clear()
        self._recent.extend(vectors[:, None])

    def _run(self, name: str, codes: NDArray[np.uint8]) -> NDArray[np.uint8]:
        (output,) = self._runners[name](codes[None])
        self._watch(name, output)
        return output

    def _match(self, vectors: NDArray[np.uint8], *, clip_start: bool) -> Match | None:
        for index, encoded in enumerate(self._encode(vectors[:, 0])):
            step = self._classifier.step(encoded, clip_start=clip_start and index == 0)
            self._watch("classifier", step)
        return step.match if step.match.full else None
