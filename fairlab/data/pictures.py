"""Decodes pictures of any size, mode and orientation into square RGB arrays."""

import io
import math
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from fairlab.data.pixels import Pixels
from fairlab.data.records import Framing
from fairlab.errors import InputError
from fairlab.speed.threads import in_threads
from fairlab.store.cache import Arrays, cached, cached_on_disk, on_disk
from fairlab.store.mapped import NumberedRows

IN_MEMORY, MAX_BYTES = 2**28, 2**39  # of decoded pixels; more than the first stay on disk
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
Picture = tuple[int, str, Path | bytes]  # its row in the result, its name, and the file


class Entry(NamedTuple):
    """Where the cache keeps some decoded pictures. The fields are the arguments of `cached`."""

    name: str
    key: str
    subject: object


def decode_files(files: Sequence[Path], framing: Framing, entry: Entry | None = None) -> Any:
    numbered = ((row, str(file), file) for row, file in enumerate(files))
    return decode_all(numbered, len(files), framing, entry)


def decode_all(
    pictures: Iterable[Picture], count: int, framing: Framing, entry: Entry | None = None
) -> Any:
    """(count, size, size, 3) uint8: an array, or `Pixels` on disk if they are many.

    Where the cache has the `entry`, the `pictures` are not even looked at.
    """
    if not isinstance(framing.size, int) or framing.size < 1 or not 0 < framing.crop <= 1:
        raise InputError("dataset.size must be a number of pixels, and dataset.crop in (0, 1].")
    shape = count, framing.size, framing.size, 3
    if math.prod(shape) > MAX_BYTES:
        raise InputError(
            f"{count:,} pictures of {framing.size} pixels pass the limit of {MAX_BYTES >> 30} GiB. "
            "Lower dataset.size."
        )
    rows = _decoded(pictures, count, framing)

    def in_memory() -> Arrays:
        pixels = np.zeros(shape, dtype=np.uint8)
        for row, picture in rows:
            pixels[row] = picture
        return {"pixels": pixels}

    if math.prod(shape) <= IN_MEMORY:
        if entry is None:
            return in_memory()["pixels"]
        return cached(entry.name, entry.key, in_memory, subject=entry.subject)["pixels"]
    if entry is None:
        return Pixels.of(on_disk(shape, rows))
    return Pixels.of(cached_on_disk(entry.name, entry.key, shape, rows, subject=entry.subject))


def _decoded(pictures: Iterable[Picture], count: int, framing: Framing) -> NumberedRows:
    """Each picture with its row, decoded on several threads as the files arrive."""

    def decode(batch: list[Picture]) -> NumberedRows:
        return [(row, _read(name, file, framing)) for row, name, file in batch]

    waiting, size = iter(pictures), min(count // 32 + 1, 64)
    return chain.from_iterable(in_threads(decode, iter(lambda: list(islice(waiting, size)), [])))


def _read(name: str, file: Path | bytes, framing: Framing) -> np.ndarray:
    try:
        return _decode(io.BytesIO(file) if isinstance(file, bytes) else file, framing)
    except Image.DecompressionBombError as error:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(f"{name} is over the limit of {limit:,} pixels. Scale it down.") from error
    except (OSError, ValueError, SyntaxError) as error:
        cause = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"{name} can't be read as a picture ({cause}). Replace it.") from error


def _decode(file: Path | io.BytesIO, framing: Framing) -> np.ndarray:
    image: Image.Image
    with Image.open(file, formats=FORMATS) as image:
        needed = math.ceil(framing.size / framing.crop)
        # A JPEG can be decoded at 1/2, 1/4 or 1/8 of its size for a fraction of the work.
        image.draft("RGB", (needed, needed))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):  # deep grey, which `convert` would clip
            deep = np.asarray(image)
            if image.mode == "F" or 0 < deep.max() < 2**12 or deep.max() >= 2**16:
                raise ValueError("its grey values use neither 8 nor 16 bits, so white is unknown")
            image = Image.fromarray((deep >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        if image.mode != "RGB":
            image = image.convert("RGB")
        x, y, half = image.width / 2, image.height / 2, min(image.size) * framing.crop / 2
        box = (x - half, y - half, x + half, y + half)
        return np.asarray(image.resize((framing.size,) * 2, Image.Resampling.BILINEAR, box))
