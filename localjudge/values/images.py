"""An image as a person would see it, known by its pixels. Nothing here fetches a URL."""

import base64
import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from localjudge.values.errors import InputTooLongError, JudgeError, UnreadableImageError

if TYPE_CHECKING:
    from PIL.Image import Image as Pixels

MAX_PIXELS = 64_000_000
MAX_BYTES = 64 * 2**20
MAX_IMAGES = 32
"""In one request."""
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")

_DATA_URL = re.compile(r"\s*data:[^,]{0,200};base64,", re.IGNORECASE)
_URL = re.compile(r"\s*[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_PREVIEW = 1024
_ORIENTATION = 0x0112


@dataclass(frozen=True)
class Image:
    """Two images are equal if they look the same to the last pixel, in whatever file."""

    key: str
    """The SHA-256 of its size and pixels, upright and in RGB."""
    width: int = field(compare=False)
    height: int = field(compare=False)
    data: bytes = field(compare=False, repr=False)
    """The content of its file."""
    path: str | None = field(default=None, compare=False, repr=False)
    given: bool = field(default=False, compare=False, repr=False)
    """Whether it came in the conversation that the text replies to."""

    def pixels(self) -> "Pixels":
        """A Pillow image, upright and in RGB."""
        with _opened(self.data, "an image") as opened:
            return _as_seen(opened)

    def data_url(self) -> str:
        """A JPEG or PNG that looks right to a reader that knows nothing of EXIF or CMYK."""
        with _opened(self.data, "an image") as opened:
            kind, data = str(opened.format), self.data
            plain = opened.mode in ("RGB", "L") and not opened.has_transparency_data
            upright = opened.getexif().get(_ORIENTATION, 1) == 1
            if not (plain and upright and kind in ("JPEG", "PNG")):
                kind = "JPEG" if kind in ("JPEG", "MPO") else "PNG"
                data = _saved(_as_seen(opened), kind, quality=95)
        return _url(kind, data)

    def file_url(self) -> str:
        """Its own file as a data URL, which ``read_images`` reads back unchanged."""
        with _opened(self.data, "an image") as opened:
            return _url(str(opened.format), self.data)


@lru_cache(8)
def preview_url(image: Image) -> str:
    """A JPEG of a size for reports, as a data URL."""
    (small := image.pixels()).thumbnail((_PREVIEW, _PREVIEW))
    return _url("JPEG", _saved(small, "JPEG", quality=80))


def read_images(images: object, folder: Path | None = None) -> tuple[Image, ...]:
    """Validate one image or several: paths from ``folder``, bytes, data URLs or Pillow images."""
    if images is None:
        return ()
    single = isinstance(images, str | bytes | bytearray | memoryview | Mapping | io.IOBase)
    if isinstance(images, set | frozenset):
        raise TypeError("The images are a set, which has no order. Pass a list.")
    items = list(images) if isinstance(images, Iterable) and not single else [images]
    check_count(len(items))
    return tuple(_image(item, f"image {n}", folder) for n, item in enumerate(items, 1))


def check_count(count: int) -> None:
    """Refuse more images than one request takes."""
    if count > MAX_IMAGES:
        raise InputTooLongError(
            f"There are over {MAX_IMAGES} images in one request. Judge them in several."
        )


def embedded_image(payload: object, what: str) -> Image:
    """An image that a message or a request holds. A string there is never read as a path."""
    if not isinstance(payload, str):
        return _image(payload, what, None)
    if _URL.match(payload):
        raise UnreadableImageError(
            f"There is a URL in place of {what}, and the judge never fetches one. "
            "Download the image, and pass its bytes or a data: URL."
        )
    start = found.end() if (found := _DATA_URL.match(payload)) else 0
    _check_size((len(payload) - start) * 3 // 4, what)
    try:
        letters = "".join(payload[start:].split()).rstrip("=")
        standard = letters.replace("-", "+").replace("_", "/")
        data = base64.b64decode(standard + "=" * (-len(standard) % 4), validate=True)
    except ValueError:
        raise UnreadableImageError(
            f"Cannot read {what}: it is not base64. Pass its bytes or a base64 data: URL."
        ) from None
    return _decoded(data, what)


def _image(item: Any, what: str, folder: Path | None) -> Image:
    from PIL.Image import Image as Pixels

    if isinstance(item, Image):
        return replace(item, given=False)
    if isinstance(item, bytes | bytearray | memoryview):
        return _decoded(bytes(item), what)
    if isinstance(item, Pixels):
        with _decoding(what):
            _check_pixels(item, what)
            return _decoded(_saved(_as_seen(item), "PNG", compress_level=3), what)
    if not isinstance(item, str | os.PathLike):
        raise TypeError(
            f"{what.capitalize()} is of type {type(item).__name__}. "
            "Pass a path, bytes, a data: URL or a Pillow image."
        )
    if isinstance(item, str) and (_URL.match(item) or item.lstrip()[:5].lower() == "data:"):
        return embedded_image(item, what)
    path = Path(folder or "", os.path.expanduser(item))  # noqa: PTH111 - It never raises.
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(
            f"Cannot read the image {str(path)[:200]!r}: {error.strerror}. Check the path."
        ) from None
    return replace(_decoded(data, f"the image {path}"), path=str(path.absolute()))


# A conversation is read again for each of its turns.
@lru_cache(8)
def _decoded(data: bytes, what: str) -> Image:
    _check_size(len(data), what)
    with _opened(data, what) as opened:
        # A phone's JPEG may hold a depth map or a preview after the photo.
        if getattr(opened, "is_animated", False) and opened.format != "MPO":
            raise UnreadableImageError(
                f"Cannot read {what}: it has several frames or pages. Pass each as an image."
            )
        pixels = _as_seen(opened)
    key = hashlib.sha256(repr(pixels.size).encode())
    key.update(pixels.tobytes())
    return Image(key.hexdigest(), *pixels.size, data)


@contextmanager
def _opened(data: bytes, what: str) -> Iterator["Pixels"]:
    from PIL import Image as pillow  # noqa: N813

    with _decoding(what), pillow.open(io.BytesIO(data), formats=FORMATS) as opened:
        _check_pixels(opened, what)
        yield opened


@contextmanager
def _decoding(what: str) -> Iterator[None]:
    from PIL import UnidentifiedImageError
    from PIL.Image import DecompressionBombError, DecompressionBombWarning

    try:
        yield
    except (DecompressionBombError, DecompressionBombWarning):
        raise _too_large(what, "too many pixels") from None
    except JudgeError:
        raise
    except UnidentifiedImageError:
        raise UnreadableImageError(
            f"Cannot read {what}: it is damaged, or is not one of {', '.join(FORMATS)}."
        ) from None
    except Exception as error:  # Pillow's decoders raise a dozen types.
        raise UnreadableImageError(f"Cannot read {what}: it is damaged ({error}).") from error


def _check_size(size: int, what: str) -> None:
    if size > MAX_BYTES:
        raise _too_large(what, "too many bytes")


def _check_pixels(opened: "Pixels", what: str) -> None:
    if opened.width * opened.height > MAX_PIXELS:
        raise _too_large(what, f"{opened.width:,} x {opened.height:,} pixels")


def _too_large(what: str, size: str) -> InputTooLongError:
    return InputTooLongError(
        f"Cannot read {what}: it has {size}, and the limit is {MAX_PIXELS:,} pixels and "
        f"{MAX_BYTES // 2**20} MiB. Scale it down or crop it."
    )


def _as_seen(opened: "Pixels") -> "Pixels":
    from PIL import Image as pillow  # noqa: N813
    from PIL import ImageOps

    image = ImageOps.exif_transpose(opened)
    if image.mode.startswith(("I", "F")):  # Converting would clip all that is over 255.
        image = image.convert("F")
        top: Any = image.getextrema()[1]
        sixteen = opened.mode.startswith("I;16") or top > 255
        full = max(top, 65535) if sixteen else 1 if opened.mode == "F" and top <= 1 else 255
        image = image.point(lambda value: value * (255 / full))
    if image.has_transparency_data:
        front = image.convert("RGBA")
        image = pillow.alpha_composite(pillow.new("RGBA", front.size, "white"), front)
        # White on nothing is made for a dark page.
        if not any(image.convert("L").histogram()[:230]) and front.getbbox():
            image = pillow.alpha_composite(pillow.new("RGBA", front.size, "black"), front)
    image = image if image.mode == "RGB" else image.convert("RGB")
    image.info = {}
    return image


def _saved(pixels: "Pixels", kind: str, **options: int) -> bytes:
    pixels.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def _url(kind: str, data: bytes) -> str:
    kind = "jpeg" if kind == "MPO" else kind.lower()
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
