"""Downloads the files that people share, and turns them into something that Claude accepts.

The bot's token never leaves Slack, and a file is judged by its content and not by its name.
"""

import asyncio
import io
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import aiohttp
from PIL import Image, ImageOps
from yarl import URL

from bot.slack.api import Client, SlackError
from bot.text.characters import UnknownEncodingError, decode
from memory import CasekeepError, InvalidInputError
from memory.text import MASK, mask

MAX_BYTES = 20_000_000

_TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=10, sock_read=20)
_MAX_REDIRECTS = 3
_WEB_PAGE = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|head)")
_TOO_LARGE = f"it is larger than {MAX_BYTES // 1_000_000} MB; share the part that matters"
_NO_ACCESS = "Slack refused the download; the app needs the files:read scope"


@dataclass(frozen=True)
class SharedFile:
    """Holds either masked `text`, or the `data` of an image or a PDF that Claude accepts."""

    id: str
    name: str
    media_type: str
    text: str | None = field(default=None, repr=False)
    data: bytes | None = field(default=None, repr=False)


class UnreadableFileError(CasekeepError):
    """The reason is fit to tell the person who shared the file."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"Could not read {name}: {reason}.")
        self.name = name
        self.reason = reason


class DeletedFileError(UnreadableFileError):
    """Slack says that the file was deleted. A file that it merely does not show may come back."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "it was deleted; share it again")


class Files:
    def __init__(self, client: Client, session: aiohttp.ClientSession) -> None:
        self._client = client
        self._session = session

    @classmethod
    @asynccontextmanager
    async def none(cls) -> AsyncIterator[Self]:
        """For an answer made outside Slack, whose ticket has no files to fetch."""
        async with aiohttp.ClientSession() as session:
            yield cls(Client(), session)

    async def fetch(self, file: Mapping[str, Any]) -> SharedFile:
        """Takes a message's file object, Slack Connect's stub of one, or `{"id": ...}` alone."""
        try:
            if not _address(file) and not file.get("is_external"):
                file = await self.look_up(file)
            data = await self._download(file)
            contents = await asyncio.to_thread(read_contents, data)
        except InvalidInputError as error:
            raise UnreadableFileError(_name(file), str(error)) from error
        except (aiohttp.ClientError, TimeoutError) as error:
            reason = "the download from Slack broke off; try again"
            raise UnreadableFileError(_name(file), reason) from error
        return SharedFile(
            str(file.get("id", "")), _name(file), contents.media_type, contents.text, contents.data
        )

    async def look_up(self, file: Mapping[str, Any]) -> Mapping[str, Any]:
        """The whole file object. This raises if Slack no longer shows the file."""
        try:
            found = (await self._client.files_info(file=file.get("id", ""))).get("file") or {}
        except SlackError as error:
            if error.code == "file_deleted":
                raise DeletedFileError(_name(file)) from error
            reason = f"Slack would not show it ({error.code}); share it again"
            reason = _NO_ACCESS if error.code == "missing_scope" else reason
            raise UnreadableFileError(_name(file), reason) from error
        if found.get("mode") == "tombstone":
            raise DeletedFileError(_name(file))
        return {"id": file.get("id", ""), **found}

    async def _download(self, file: Mapping[str, Any]) -> bytes:
        if file.get("is_external") or file.get("mode") == "external":
            raise InvalidInputError("it is kept outside Slack; upload the file itself")
        if not _address(file):
            raise InvalidInputError("Slack no longer offers it; share it again")
        size = file.get("size")
        if isinstance(size, int) and size > MAX_BYTES:
            raise InvalidInputError(_TOO_LARGE)
        data = await self._get(_address(file))
        # Slack sends its sign-in page with status 200. Its size tells it from a shared web page.
        if _WEB_PAGE.match(data) and len(data) != size:
            raise InvalidInputError(f"a sign-in page came instead, so {_NO_ACCESS}")
        return data

    async def _get(self, address: str) -> bytes:
        url = URL()
        for _ in range(_MAX_REDIRECTS + 1):
            try:
                url = url.join(URL(address))
            except ValueError:
                break
            if not may_receive_token(url, URL(self._client.base_url)):
                break
            async with self._session.get(
                url,
                headers={"Authorization": f"Bearer {self._client.token}"},
                allow_redirects=False,
                raise_for_status=False,
                proxy=self._client.proxy,
                timeout=_TIMEOUT,
            ) as response:
                if response.status not in (301, 302, 303, 307, 308):
                    return await _read_body(response)
                address = response.headers.get("Location", "")
        raise InvalidInputError(
            "its address does not lead to a file on Slack's own host; "
            "upload it again, and check that the app has the files:read scope"
        )


def may_receive_token(url: URL, api: URL) -> bool:
    """Slack's file host may, and so may a stand-in for Slack that already gets the token."""
    trusted = {("https", "files.slack.com", 443)}
    if api.host == "slack-gov.com":
        trusted = {("https", "files.slack-gov.com", 443)}
    elif not f".{api.host}".endswith(".slack.com"):
        trusted.add((api.scheme, api.host or "", api.port or 0))
    return (url.scheme, url.host, url.port) in trusted and "@" not in url.raw_authority


async def _read_body(response: aiohttp.ClientResponse) -> bytes:
    if response.status in (401, 403):
        raise InvalidInputError(_NO_ACCESS)
    if response.status != 200:
        raise InvalidInputError(f"Slack answered with status {response.status}; share it again")
    body = bytearray()
    async for chunk in response.content.iter_chunked(65_536):
        body += chunk
        if len(body) > MAX_BYTES:
            raise InvalidInputError(_TOO_LARGE)
    return bytes(body)


def _address(file: Mapping[str, Any]) -> str:
    """For a PDF, `url_private` may redirect to a viewer on a host that must not get the token."""
    return str(file.get("url_private_download") or file.get("url_private") or "")


def _name(file: Mapping[str, Any]) -> str:
    name = file.get("name") or file.get("title") or file.get("id") or "a file"
    return " ".join(mask(str(name)).split())[:200]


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
