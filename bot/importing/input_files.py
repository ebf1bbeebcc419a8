"""The files behind a path: itself, or those in a folder or a ZIP. Nothing is unpacked to disk."""

import codecs
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from bot.text.characters import detect
from memory import InvalidInputError

# These limits on imported files are each far above real use.
MAX_RECORD_CHARACTERS = 8_000_000  # one line, cell or JSON record
MAX_EXPORT_LINE_CHARACTERS = 200_000_000  # our own export puts a whole tool log on one line
MAX_NESTING = 100  # levels of JSON
MAX_UNPACKED_BYTES = 10 * 1024**3  # everything in a ZIP
MAX_WORKBOOK_BYTES = 1024**3  # an unpacked xlsx, whose strings must all be held at once
MAX_FILES = 500_000  # in a ZIP or a folder

ZIP_MARK = b"PK\x03\x04"
_CHUNK_BYTES = 256 * 1024
_UTF8_NAME = 0x800


@dataclass(frozen=True)
class InputFile:
    name: str  # relative to what the user named, with forward slashes
    size: int
    open: Callable[[], IO[bytes]]
    given_encoding: str | None = None

    @classmethod
    def at(cls, path: Path, encoding: str | None = None, name: str = "") -> "InputFile":
        if not path.is_file():
            raise InvalidInputError(f"There is no file at {path}. Check the path.")
        return cls(name or path.name, path.stat().st_size, lambda: path.open("rb"), encoding)

    @cached_property
    def encoding(self) -> str:
        if self.given_encoding:
            return self.given_encoding
        # Plain ASCII says nothing, and the first accent may be far into the file.
        telling = (chunk for chunk in self.chunks() if b"\0" in chunk or not chunk.isascii())
        found = detect(next(telling, b""), self.name)
        return "utf-8" if found == "ascii" else found

    @property
    def encoding_doubt(self) -> str | None:
        """A warning for the user, since any other code page is also taken for Windows-1252."""
        if self.given_encoding or self.encoding.startswith("utf"):
            return None
        return f"Text was read as {self.encoding}. If it looks wrong, pass --encoding."

    def starts_with(self, mark: bytes | tuple[bytes, ...]) -> bool:
        return next(self.chunks(), b"").startswith(mark)

    def chunks(self) -> Iterator[bytes]:
        try:
            with self.open() as stream:
                yield from iter(partial(stream.read, _CHUNK_BYTES), b"")
        except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InvalidInputError(
                f"{self.name} cannot be unpacked: its ZIP is damaged or has a password. "
                "Download it again, or unpack it and import the folder."
            ) from error

    def text(self) -> Iterator[str]:
        for text in codecs.iterdecode(self.chunks(), self.encoding, "replace"):
            yield text.replace("\0", "")

    def opening(self) -> str:
        return next(self.text(), "").lstrip("\ufeff \t\r\n")

    def lines(self, limit: int = MAX_RECORD_CHARACTERS) -> Iterator[str]:
        """Lines with their ends. One past the limit is cut short, for callers to report."""
        line = ""
        for text in self.text():
            for piece in io.StringIO(text, newline=""):
                # A line waits for the next piece, which may be the second half of its CR LF.
                if line.endswith("\n") or (line.endswith("\r") and piece != "\n"):
                    yield line
                    line = ""
                line += piece if len(line) <= limit else piece[-1]
        if line:
            yield line


@contextmanager
def files_in(path: Path, encoding: str | None = None) -> Iterator[list[InputFile]]:
    """In order of name, without hidden files, or the extra ones that macOS and Office make."""
    if path.is_dir():
        found = (each for each in path.rglob("*") if each.is_file())
        paths = list(islice(found, MAX_FILES + 1))
        _check_count(path.name, len(paths))
        yield _visible([InputFile.at(p, encoding, p.relative_to(path).as_posix()) for p in paths])
        return
    file = InputFile.at(path, encoding)
    if not file.starts_with(ZIP_MARK) or is_workbook(file):
        yield [file]
        return
    with _archive(file) as archive:
        _check_unpacked_size(file.name, archive, MAX_UNPACKED_BYTES)
        yield _visible(
            [
                InputFile(
                    _member_name(member), member.file_size, partial(archive.open, member), encoding
                )
                for member in archive.infolist()
                if not member.is_dir()
            ]
        )


def is_workbook(file: InputFile) -> bool:
    if not file.starts_with(ZIP_MARK):
        return False
    with _archive(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return False
        _check_unpacked_size(file.name, archive, MAX_WORKBOOK_BYTES)
        return True


def _check_unpacked_size(name: str, archive: ZipFile, limit: int) -> None:
    """Refuses an archive by its declared sizes, which zipfile never reads past."""
    _check_count(name, len(archive.infolist()))
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise InvalidInputError(
            f"{name} unpacks to more than the limit of {limit / 1024**3:g} GB. "
            "Export a shorter period at a time."
        )


@contextmanager
def _archive(file: InputFile) -> Iterator[ZipFile]:
    with file.open() as stream:
        try:
            archive = ZipFile(stream)
        except (BadZipFile, NotImplementedError, UnicodeError):
            raise InvalidInputError(
                f"{file.name} is a ZIP that is damaged or cut short. Download it again."
            ) from None
        with archive:
            yield archive


def _check_count(name: str, count: int) -> None:
    if count > MAX_FILES:
        raise InvalidInputError(
            f"{name} holds more than the limit of {MAX_FILES:,} files. Import it in parts."
        )


def _member_name(member: ZipInfo) -> str:
    """The member's path. Many programs write it in UTF-8 without setting the flag for that."""
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _visible(files: list[InputFile]) -> list[InputFile]:
    def hidden(file: InputFile) -> bool:
        return any(p.startswith((".", "__MACOSX", "~$")) for p in PurePosixPath(file.name).parts)

    return sorted((file for file in files if not hidden(file)), key=lambda file: file.name)
