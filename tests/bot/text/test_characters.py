import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.importing.input_files import InputFile
from bot.text.characters import UnknownEncodingError, decode, detect, keyword, tidy


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(
            ("Müller’s café – €5", encoding)
            for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ),
        ("Müller’s café – €5", "cp1252"),
        *((text, "cp1252") for text in ("Größe", "é", "£5", "it’s", "naïve", "½ µs", "ação")),
        *((text, "utf-8") for text in ("£5", "20°C", "ログイン", "\x1b[31mfailed\x1b[0m")),
    ],
)
def test_text_is_the_same_however_it_was_saved(text, encoding):
    saved = f"id,subject\n1,{text}\n"
    assert decode(saved.encode(encoding), "f") == saved


@pytest.mark.parametrize(
    ("text", "declared", "encoding"),
    [
        ("Café “daily” €5", "iso-8859-1", "cp1252"),
        ("Café “daily” €5", "iso-8859-1", "utf-8"),
        ("ログイン①", "shift_jis", "cp932"),
        ("登录喆", "gb2312", "gb18030"),
        ("로그인똠", "euc-kr", "cp949"),
        ("Вход", "koi8-r", "koi8-r"),
        ("The Pro plan costs £5 a month. Open the settings, and enter your card.", "", "cp1252"),
        ("Die Größe der Datei darf 5 MB nicht überschreiten.", "", "cp1252"),
        ("Не работает вход в систему после смены пароля.", "", "cp1251"),
    ],
)
def test_a_page_is_read_as_a_browser_would_read_it(text, declared, encoding):
    page = f'<html><head><meta charset="{declared}"></head><body><p>{text}</p></body></html>'
    data = page.encode(encoding)
    assert data.decode(detect(data, "it", is_page=True)) == page


def test_another_code_page_names_the_option_and_is_read_with_it():
    def file(text, encoding, given=None):
        return InputFile("f", 0, lambda: io.BytesIO(f"id,subject\n{text}".encode(encoding)), given)

    with pytest.raises(UnknownEncodingError, match="--encoding"):
        list(file("ログインできません", "cp932").lines())
    assert "--encoding" in file("Не работает вход", "cp1251").encoding_doubt
    assert list(file("Не работает вход", "cp1251", "cp1251").lines())[-1] == "Не работает вход"


def test_the_only_accent_may_be_far_into_a_file():
    data = b"plain\n" * 100_000 + "café\n".encode("cp1252")
    assert list(InputFile("f", len(data), lambda: io.BytesIO(data)).lines())[-1] == "café\n"


@given(st.text("a\r\né"), st.integers(1, 4))
def test_lines_do_not_depend_on_where_reads_end(text, size):
    class Trickle(io.BytesIO):
        def read(self, _=-1):
            return super().read(size)

    file = InputFile("f", 0, lambda: Trickle(text.encode()), "utf-8")
    assert list(file.lines()) == list(io.StringIO(text, newline=""))


@given(st.binary())
def test_any_bytes_are_refused_or_become_text_that_can_be_stored(data):
    with suppress(UnknownEncodingError):
        assert b"\0" not in tidy(decode(data, "f")).encode()


def test_keywords_ignore_case_width_and_punctuation():
    spellings = ["Created At", " created_at ", "createdAt", "ＣＲＥＡＴＥＤ-ＡＴ."]
    assert set(map(keyword, spellings)) == {"created at"}
