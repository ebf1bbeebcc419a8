import gzip
import io
import random

import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from bot.slack.files import MAX_IMAGE_BYTES, FileContents, read_contents
from memory import InvalidInputError

NOISE = random.Random(1).randbytes


def saved(image, kind):
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()


def pdf(text, *, pages=1, password=None):
    def named(**fields):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in fields.items()})

    writer = PdfWriter()
    for _ in range(pages):
        page = writer.add_blank_page(300, 300)
    font = named(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page[NameObject("/Resources")] = named(Font=named(F1=font))
    content = DecodedStreamObject()
    content.set_data(f"BT /F1 9 Tf ({text}) Tj ET".encode())
    page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner")
    file = io.BytesIO()
    writer.write(file)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "webp"])
def test_an_image_that_fits_is_sent_as_it_is(kind):
    data = saved(Image.new("RGB", (30, 20)), kind)
    assert read_contents(data) == FileContents(f"image/{kind}", data=data)


@pytest.mark.parametrize(
    ("image", "kind", "sent", "size"),
    [
        (Image.new("P", (9000, 90)), "png", "png", (2000, 20)),
        (Image.new("RGB", (30, 20)), "bmp", "png", (30, 20)),
        (Image.frombytes("RGB", (1200, 1200), NOISE(4_320_000)), "png", "jpeg", (1200, 1200)),
    ],
)
def test_any_other_image_is_made_to_fit(image, kind, sent, size):
    contents = read_contents(saved(image, kind))
    result = Image.open(io.BytesIO(contents.data))
    assert (contents.media_type, result.format, result.size) == (
        f"image/{sent}",
        sent.upper(),
        size,
    )
    assert len(contents.data) <= MAX_IMAGE_BYTES


def test_a_pdf_is_sent_as_it_is():
    data = pdf("Invoice 7")
    assert read_contents(data) == FileContents("application/pdf", data=data)


@pytest.mark.parametrize(
    ("text", "options", "sent"),
    [
        ("password=" + "hunter2", {}, "password=REDACTED"),
        ("Invoice 7", {"pages": 101}, "Invoice 7"),
        ("Invoice 7", {"password": ""}, "Invoice 7"),
    ],
)
def test_a_pdf_that_cannot_go_whole_goes_as_text(text, options, sent):
    contents = read_contents(pdf(text, **options))
    assert (contents.data, contents.text.strip()) == (None, sent)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_text_is_decoded_and_masked(encoding):
    contents = read_contents(("BMW café \x1b[0m password=" + "hunter2").encode(encoding))
    assert contents == FileContents("text/plain", text="BMW café \x1b[0m password=REDACTED")


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: b"", "empty"),
        (lambda: gzip.compress(NOISE(9000)), "only text"),
        (lambda: saved(Image.frombytes("L", (99, 99), NOISE(9801)), "png")[:3000], "damaged"),
        (lambda: saved(Image.new("1", (8000, 8000)), "png"), "pixels"),
        (lambda: b"%PDF-1.7 and no more", "damaged"),
        (lambda: pdf("a", password="x"), "password"),
        (lambda: pdf("", pages=101), "no text"),
        (lambda: pdf("a", pages=601), "601 pages"),
    ],
)
def test_what_cannot_be_read_says_why(make, reason):
    with pytest.raises(InvalidInputError, match=reason):
        read_contents(make())
