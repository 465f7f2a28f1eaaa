"""The interface of face detectors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faceexpr.arrays import Array


@dataclass(frozen=True)
class Face:
    """A detection, in the pixels of its image."""

    box: Array  # (4,): left, top, right, bottom, in pixels.
    landmarks: Array  # (5, 2): eyes, nose tip, mouth corners. The image's left side comes first.
    score: float

    def moved(self, by: Array) -> Face:
        """Return this face translated by the (x, y) offset `by`."""
        return Face(self.box + np.tile(by, 2), self.landmarks + by, self.score)


class Detector(ABC):
    """Detects faces in uint8 RGB images of shape (height, width, 3).

    Its constructor takes the path of `--detector-file`, or None. Threads may call it concurrently.
    """

    @abstractmethod
    def detect(
        self, pictures: Sequence[Array], smallest: Sequence[float], lenient: bool = False
    ) -> list[list[Face]]:
        """Return the faces in each of `pictures`. `smallest` is each one's min face size in pixels.

        `lenient` asks for lower thresholds. The core sets it to retry images without a detection.
        """
