"""Turns a file's bytes into something that Claude accepts, going by content and not by name."""

import io
import re
from dataclasses import dataclass

from PIL import Image, ImageOps

from bot.text.characters import UnknownEncodingError, decode
from memory import InvalidInputError
from memory.text import MASK, mask

# The tightest of Claude's limits over all its hosts and models, however many files a thread has.
MAX_IMAGE_BYTES = 3_700_000  # Under 5 MB as base64.
MAX_IMAGE_SIDE = 2000
MAX_PDF_BYTES = 10_000_000
MAX_PDF_PAGES = 100

_MAX_PIXELS = 50_000_000
_MAX_TEXT_PAGES = 600
_ACCEPTED_IMAGES = ("PNG", "JPEG", "GIF", "WEBP")
_IMAGE = re.compile(rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0{4}|II\*\0|MM\0\*")
_PDF = re.compile(rb"(?:\xef\xbb\xbf)?\s*%PDF-")


@dataclass(frozen=True)
class FileContents:
    media_type: str
    text: str | None = None
    data: bytes | None = None


def read_contents(data: bytes) -> FileContents:
    """Raises InvalidInputError with a reason that completes "Could not read the file: ..."."""
    read = _image if _IMAGE.match(data) else _pdf if _PDF.match(data) else None
    if read is None:
        return _text(data)
    try:
        return read(data)
    except InvalidInputError:
        raise
    except Exception as error:  # Both parsers raise errors of nearly any type on a damaged file.
        raise InvalidInputError("it is damaged or too complex; export it again") from error


def _text(data: bytes) -> FileContents:
    try:
        text = decode(data, "it")
    except UnknownEncodingError:
        raise InvalidInputError(
            "only text, images and PDFs can be read; share it as one of those"
        ) from None
    if not text.strip():
        raise InvalidInputError("it is empty; share it again")
    return FileContents("text/plain", text=mask(text))


def _image(data: bytes) -> FileContents:
    with Image.open(io.BytesIO(data), formats=[*_ACCEPTED_IMAGES, "BMP", "TIFF"]) as image:
        if image.width * image.height > _MAX_PIXELS:
            raise InvalidInputError(f"it has over {_MAX_PIXELS // 10**6} million pixels; crop it")
        image.load()  # Claude rejects the whole request over one image that is cut short.
        fits = len(data) <= MAX_IMAGE_BYTES and max(image.size) <= MAX_IMAGE_SIDE
        if fits and image.format in _ACCEPTED_IMAGES:
            return FileContents(f"image/{image.format.lower()}", data=data)
        return _scaled_down(image)


def _scaled_down(image: Image.Image) -> FileContents:
    """PNG keeps the text of a screenshot sharp, so JPEG is the second choice."""
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    upright.thumbnail((MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))
    flat = Image.new("RGB", upright.size, "white")
    flat.paste(upright, mask=upright)
    for kind in ("png", "jpeg"):
        encoded = io.BytesIO()
        flat.save(encoded, kind, quality=80)
        if encoded.tell() <= MAX_IMAGE_BYTES:
            return FileContents(f"image/{kind}", data=encoded.getvalue())
    raise InvalidInputError("it is too detailed to send; crop it")


def _pdf(data: bytes) -> FileContents:
    """The document itself if Claude takes it and it holds no secret, and otherwise its text."""
    from pypdf import PdfReader  # It is slow to import, and few threads have a PDF.

    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise InvalidInputError("it is protected by a password; share a copy without one")
    pages = len(reader.pages)
    if not 0 < pages <= _MAX_TEXT_PAGES:
        raise InvalidInputError(f"it has {pages} pages; share from 1 to {_MAX_TEXT_PAGES}")
    form = (f"{name}: {value}" for name, value in reader.get_form_text_fields().items() if value)
    text = "\n\n".join([*(page.extract_text() for page in reader.pages), *form])
    masked = mask(text)
    is_accepted = pages <= MAX_PDF_PAGES and len(data) <= MAX_PDF_BYTES and not reader.is_encrypted
    if is_accepted and masked.count(MASK) == text.count(MASK):
        return FileContents("application/pdf", data=data)
    if not masked.strip():
        raise InvalidInputError(
            f"it has no text, and is encrypted or over {MAX_PDF_PAGES} pages or "
            f"{MAX_PDF_BYTES // 10**6} MB; share the pages that matter"
        )
    return FileContents("text/plain", text=masked)
