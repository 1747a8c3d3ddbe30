"""Draws a defense's distances between sources, quickly enough to do so in every cell of a sweep."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_NEAR, _FAR = np.array([247, 251, 255]), np.array([8, 48, 107])
_KEPT, _DROPPED = (0, 110, 60), (200, 30, 30)
_LINE, _MARK = 14, 6  # in pixels, the height of a line of text and the width of a source's mark
_LONGEST = 16  # characters of a source's name
_MOST_NAMED = 60


def draw_distances(
    distances: np.ndarray, names: Sequence[str], kept: Collection[str]
) -> np.ndarray:
    """A uint8 picture (h, w, 3), whose axes name the sources and mark each as kept or dropped."""
    count = len(names)
    side = count * max(150 // count, _LINE) if count <= _MOST_NAMED else _MOST_NAMED * _LINE
    shade = distances / max(distances.max(), 1e-12)
    colours = (_NEAR + shade[..., None] * (_FAR - _NEAR)).astype(np.uint8)
    matrix = Image.fromarray(colours).resize((side, side), Image.Resampling.NEAREST)

    # The left axis. Of many sources, only some are named, and all are marked.
    font, every, cell = ImageFont.load_default(11), math.ceil(count / _MOST_NAMED), side / count
    shown = ["x " * (name not in kept) + " ".join(name.split())[:_LONGEST] for name in names]
    width = round(max(map(font.getlength, shown[::every]))) + _MARK + 10
    draw = ImageDraw.Draw(axis := Image.new("RGB", (width, side), "white"))
    for index in sorted(range(count), key=lambda i: names[i] not in kept):
        colour = _KEPT if names[index] in kept else _DROPPED
        draw.rectangle((width - _MARK - 2, index * cell, width - 3, (index + 1) * cell), colour)
        if index % every == 0:
            middle = np.clip((index + 0.5) * cell, _LINE / 2, side - _LINE / 2)
            draw.text((width - _MARK - 6, middle), shown[index], colour, font, anchor="rm")

    picture = Image.new("RGB", (max(width + side + 4, 190), width + side + 3 * _LINE), "white")
    top = 2 * _LINE + 6
    picture.paste(matrix, (width, top))
    picture.paste(axis, (0, top))
    picture.paste(axis.transpose(Image.Transpose.ROTATE_90), (width, top + side))
    draw = ImageDraw.Draw(picture)
    draw.text((4, 2), f"White 0, darkest {distances.max():.3g}", "black", font)
    draw.text((4, 2 + _LINE), "Green: kept", _KEPT, font)
    draw.text((84, 2 + _LINE), "Red x: dropped", _DROPPED, font)
    return np.asarray(picture)
