"""Decodes bytes, and gives one spelling to text that looks the same wherever it came from."""

import re
import unicodedata

from memory import InvalidInputError

# Statistics cannot tell one code page from another in a short file, so only one is offered.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_DECLARATION = re.compile(rb"<meta[^<>]{0,200}charset", re.I)

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f\ufeff\ud800-\udfff]")
_LINE_END = re.compile(r"\r\n?")


class UnknownEncodingError(InvalidInputError):
    """The bytes are not text in any encoding that is detected."""


def detect(data: bytes, name: str, *, is_page: bool = False) -> str:
    """The encoding of `data`, which a web page may declare. `name` is what the error calls it."""
    import chardet  # slow to import, and most commands read no file

    is_declared = is_page and _DECLARATION.search(data) is not None
    found = chardet.detect(
        data.replace(b"\x1b", b" "),  # the colours of a terminal log would make it look binary
        max_bytes=len(data) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        include_encodings=None if is_declared else _ENCODINGS,
        prefer_superset=is_page,  # as browsers do
        no_match_encoding=None,
    )
    if found["encoding"] is None:
        raise UnknownEncodingError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, "
            "or pass --encoding if the command has that option."
        )
    return found["encoding"].lower()


def decode(data: bytes, name: str) -> str:
    return data.decode(detect(data, name), "replace")


def respell(text: str) -> str:
    """The text with Unix line ends, composed accents, plain spaces and no control characters."""
    text = _INVISIBLE.sub("", _LINE_END.sub("\n", text)).replace("\xa0", " ")
    return unicodedata.normalize("NFC", text)


def tidy(text: str) -> str:
    return respell(text).strip()


def keyword(text: str) -> str:
    """A column name or a label, without the case, width and punctuation that people vary."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))
