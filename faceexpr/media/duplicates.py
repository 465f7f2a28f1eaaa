"""Find near duplicates of an image, also after it was flipped, resized or compressed again."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.fft import dctn
from scipy.spatial import KDTree

from faceexpr.arrays import Array

THUMBNAIL_SIZE = 24
_FREQUENCY_COUNT = 8
PERCEPTUAL_HASH_SIZE = _FREQUENCY_COUNT**2 - 1
# Distances of hashes. On GENKI-4K, LFW and ORL, copies at JPEG quality 30 or half the size stay
# within 0.04, and no two of 12,080 rendered faces come within 0.08.
_MAX_DUPLICATE_DISTANCE, _MAX_IDENTICAL_DISTANCE = 0.07, 0.02
_MAX_PIXEL_DIFFERENCE = 0.6  # In any pixel of two thumbnails, in standard deviations.
_TREE_DIMENSIONS = 12  # A k-d tree is slow in more dimensions.


def make_thumbnail(image: Array) -> Array:
    size = THUMBNAIL_SIZE
    if image.shape[0] <= 8 * size:
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, (size, size), interpolation=cv2.INTER_AREA)
    # Averaging every pixel would cost more than decoding. Halving averages four at a time, quickly.
    grey = cv2.cvtColor(cv2.resize(image, (8 * size, 8 * size)), cv2.COLOR_RGB2GRAY)
    for factor in (4, 2, 1):
        grey = cv2.resize(grey, (factor * size, factor * size))
    return grey


def compute_perceptual_hashes(thumbnails: Array) -> Array:
    """Return uint8 (n, PERCEPTUAL_HASH_SIZE): the magnitudes of the lowest DCT frequencies.

    A flip changes only the coefficients' signs, so it leaves the hash as it is.
    """
    coefficients = dctn(thumbnails.astype(np.float32), axes=(1, 2), norm="ortho")
    coefficients = coefficients[:, :_FREQUENCY_COUNT, :_FREQUENCY_COUNT] * np.hypot(
        *np.indices((_FREQUENCY_COUNT,) * 2)
    )
    magnitudes = np.abs(coefficients).reshape(-1, PERCEPTUAL_HASH_SIZE + 1)[:, 1:]
    norms = np.linalg.norm(magnitudes, axis=1, keepdims=True)
    return np.asarray(np.rint(255 * magnitudes / (norms + 1e-6)), np.uint8)


def find_duplicate_pairs(thumbnails: Array, query_mask: Array) -> Array:
    """Return row pairs (n, 2) that connect each image in `query_mask` to its near duplicates."""
    index, pairs = _HashIndex(compute_perceptual_hashes(thumbnails)), [np.empty((0, 2), int)]
    # All pairs of a video's frames would be too many, so one stands for those nearly identical.
    is_pending = query_mask.copy()
    is_pending[query_mask] = index.has_neighbour(query_mask)
    for row in np.flatnonzero(is_pending):
        if is_pending[row]:
            neighbours, distances = index.find_neighbours(index.points[row])
            is_duplicate = (
                _compute_max_differences(thumbnails[row], thumbnails[neighbours])
                < _MAX_PIXEL_DIFFERENCE
            )
            is_pending[neighbours[is_duplicate & (distances < _MAX_IDENTICAL_DISTANCE)]] = False
            pairs.append(
                np.column_stack([np.full(is_duplicate.sum(), row), neighbours[is_duplicate]])
            )
    return np.concatenate(pairs)


@dataclass(frozen=True)
class ImageIndex:
    """The hashes that a model keeps of its training images. No image can be restored from them."""

    ids: Array  # Hashes of their pixels.
    perceptual_hashes: Array

    def __add__(self, other: ImageIndex) -> ImageIndex:
        ids = np.concatenate([self.ids, other.ids])
        return ImageIndex(ids, np.concatenate([self.perceptual_hashes, other.perceptual_hashes]))

    def match(self, ids: Array, hashes: Array) -> Array:
        """Return whether each image with these `ids` and `hashes` duplicates an indexed one."""
        is_match = np.isin(ids, self.ids)
        if len(self.perceptual_hashes):
            # Equal hashes are searched once. Before cropping, all images have the same one.
            unique_hashes, inverse = np.unique(hashes[~is_match], axis=0, return_inverse=True)
            index = _HashIndex(self.perceptual_hashes)
            is_match[~is_match] = index.has_match(unique_hashes / np.float32(255))[inverse]
        return is_match


class _HashIndex:
    """Finds near hashes in a projection, which can only shorten distances, and verifies them."""

    def __init__(self, hashes: Array) -> None:
        self.points = hashes / np.float32(255)
        centred = self.points - self.points.mean(axis=0)
        self._axes = np.linalg.eigh(centred.T @ centred)[1][:, -_TREE_DIMENSIONS:]
        self._tree = KDTree(self.points @ self._axes)

    def has_neighbour(self, rows: Array) -> Array:
        distances, _ = self._tree.query(
            self._tree.data[rows], 2, distance_upper_bound=_MAX_DUPLICATE_DISTANCE
        )
        return np.asarray(np.isfinite(distances[:, 1]))

    def find_neighbours(self, point: Array) -> tuple[Array, Array]:
        rows = np.array(
            self._tree.query_ball_point(point @ self._axes, _MAX_DUPLICATE_DISTANCE), int
        )
        distances = np.linalg.norm(self.points[rows] - point, axis=1)
        return rows[distances < _MAX_DUPLICATE_DISTANCE], distances[
            distances < _MAX_DUPLICATE_DISTANCE
        ]

    def has_match(self, points: Array) -> Array:
        is_match = np.isfinite(
            self._tree.query(points @ self._axes, distance_upper_bound=_MAX_DUPLICATE_DISTANCE)[0]
        )
        is_match[is_match] = [len(self.find_neighbours(point)[0]) > 0 for point in points[is_match]]
        return np.asarray(is_match)


def _compute_max_differences(reference: Array, candidates: Array) -> Array:
    """Return each candidate's largest pixel difference from the best flip of `reference`.

    Two people in front of one background have near hashes, but differ where their faces are.
    """
    stack = np.concatenate([reference[None], candidates]).astype(np.float32)
    stack -= stack.mean(axis=(1, 2), keepdims=True)
    stack /= stack.std(axis=(1, 2), keepdims=True) + 1e-6
    flips = (stack[0], stack[0, :, ::-1], stack[0, ::-1], stack[0, ::-1, ::-1])
    return np.asarray(
        np.min([np.abs(stack[1:] - flipped).max(axis=(1, 2)) for flipped in flips], axis=0)
    )
