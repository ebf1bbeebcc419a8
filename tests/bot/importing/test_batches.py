import json

import pytest

from bot.importing.batches import LinkRow, read_links, read_questions
from memory import InvalidInputError
from tests.support.exports import write


def test_links_as_excel_saves_them(tmp_path):
    saved = "Links;;\r\n\r\nMode;Customer ;CHANNEL ID\r\nAuto; Müller ;C1\r\n;globex;C2\r\n;;\r\n"
    assert read_links(write(tmp_path / "links.csv", saved.encode("cp1252"))) == [
        LinkRow(4, "C1", "Müller", "auto"),
        LinkRow(5, "C2", "globex", None),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("C1,acme\n", "needs a header row"),
        ("channel,customer\nC1,\n", "line 2: the customer is empty"),
        ("channel,customer,mode\nC1,acme,loud\n", "line 2: 'loud' is not a mode"),
        ("channel,customer\nC1,acme\nC1,globex\n", "line 3: line 2 links C1 differently"),
    ],
)
def test_a_faulty_list_is_refused_whole(tmp_path, content, message):
    with pytest.raises(InvalidInputError, match=message):
        read_links(write(tmp_path / "links.csv", content))


QUESTIONS = [{"id": id, "customer": "acme", "text": "Why?"} for id in "ab"]


@pytest.mark.parametrize(
    "saved",
    [
        "\r".join(map(json.dumps, QUESTIONS)),
        "\n".join(["```json", *map(json.dumps, QUESTIONS), "```"]),
        json.dumps(QUESTIONS, indent=2),
    ],
)
def test_questions_are_read_as_any_json_records_are(tmp_path, saved):
    assert [each.id for each in read_questions(write(tmp_path / "q", saved))] == ["a", "b"]
