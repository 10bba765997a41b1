"""How many tiles an image is read in: one for a photo, and enough to make its print legible."""

import math
from functools import lru_cache

import numpy as np

from localjudge.values.images import Image

TILE = 512
MOST_TILES = 12
"""For one image."""
ALL_TILES = 36
"""For all images of a request, with their views of the whole."""

LEGIBLE = 4.5
"""Pixels from one stroke of a letter to the next, as in a 13-pixel font."""
_SLACK = 0.25
"""The part of a tile that is squeezed in before another is added."""
_EDGE, _BLOCK = 2048, 32
_LEAST_BLOCKS, _LEAST_SHARE = 5, 0.005


def grid(image: Image, images: int, *, reading: bool) -> tuple[int, int, bool]:
    """Columns, rows, and whether its print is legible at that size.

    ``reading`` says that the question is about print, which may be too little to be noticed.
    """
    pitch = stroke_pitch(image)
    wanted = min(1.0, LEGIBLE / pitch) if pitch else 0.0
    longest = max(image.width, image.height)
    scale = max(wanted, min(1.0, 2 * TILE / longest)) if reading or pitch else 0.0
    most = max(1, min(MOST_TILES, ALL_TILES // images - 1))
    while True:
        columns, rows = (
            max(1, math.ceil(side * scale / TILE - _SLACK)) for side in (image.width, image.height)
        )
        # The model has no name for a seventh row or column.
        if columns * rows <= most and max(columns, rows) <= 6:
            reached = min(columns * TILE / image.width, rows * TILE / image.height)
            return columns, rows, reached > wanted / 2
        scale *= 0.95


@lru_cache(8)
def stroke_pitch(image: Image) -> float | None:
    """The usual distance in pixels between the strokes of its print, or ``None`` if it has none.

    Print is where thin strokes of high contrast lie on an even ground. Leaves and fur have none.
    """
    grey = image.pixels().convert("L")
    shrunk = math.ceil(math.sqrt(image.width * image.height) / _EDGE)
    values = np.asarray(grey.reduce(shrunk))
    rows, columns = (side // _BLOCK for side in values.shape)
    cut = values[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, columns, _BLOCK)
    blocks = cut.swapaxes(1, 2).reshape(-1, _BLOCK, _BLOCK).astype(np.int16)
    if len(blocks) < _LEAST_BLOCKS:
        return None
    ground = np.median(blocks, axis=(1, 2), keepdims=True).astype(np.int16)
    apart = np.abs(blocks - ground)
    contrast = apart.max(axis=(1, 2), keepdims=True)
    ink = apart > contrast * 0.45
    starts = ink[:, :, 1:] & ~ink[:, :, :-1]
    even = (apart < contrast * 0.1).mean(axis=(1, 2)) > 0.6
    printed = even & (contrast.ravel() > 50) & ((starts.sum(axis=2) >= 2).sum(axis=1) >= 6)
    # A line of print runs on into the next block.
    beside = printed.reshape(rows, columns)
    if (beside[:, 1:] & beside[:, :-1]).sum() < max(_LEAST_BLOCKS, _LEAST_SHARE * len(blocks)):
        return None
    line, place = np.nonzero(starts[printed].reshape(-1, _BLOCK - 1))
    return float(np.median(np.diff(place)[np.diff(line) == 0])) * shrunk
