"""Writes small real PDFs."""

import io

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def pdf(pages, *, bookmarks=(), password=None):
    """Each page is a list of lines, and each line is text or (text, size)."""
    writer = PdfWriter()
    font = _names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    for lines in pages:
        page = writer.add_blank_page(612, 792)
        page[NameObject("/Resources")] = _names(Font=_names(F1=font))
        sized = [(line, 11) if isinstance(line, str) else line for line in lines]
        stream = DecodedStreamObject()
        stream.set_data(
            "\n".join(
                f"BT /F1 {size} Tf 72 {740 - 30 * row} Td ({text}) Tj ET"
                for row, (text, size) in enumerate(sized)
            ).encode()
        )
        page.replace_contents(stream)
    for title, index in bookmarks:
        writer.add_outline_item(title=title, page_number=index)
    if password is not None:
        writer.encrypt(password, "owner")
    saved = io.BytesIO()
    writer.write(saved)
    return saved.getvalue()


def _names(**entries):
    return DictionaryObject(
        {
            NameObject(f"/{key}"): NameObject(value) if isinstance(value, str) else value
            for key, value in entries.items()
        }
    )
