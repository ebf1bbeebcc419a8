import pytest
from mcp.types import CallToolResult

from bot.agent.mcp.supervisor import result_as_text

FILE = {"uri": "file:///a", "mimeType": "application/zip"}


@pytest.mark.parametrize(
    ("sent", "text"),
    [
        ({}, "The result is empty."),
        ({"isError": True}, "The tool failed without a reason."),
        ({"structuredContent": {"city": "Zürich"}}, '{"city": "Zürich"}'),
        ({"content": [{"type": "text", "text": "7"}], "structuredContent": {"n": 7}}, "7"),
        ({"content": [{"type": "resource", "resource": {**FILE, "text": "hi"}}]}, "hi"),
        (
            {"content": [{"type": "resource", "resource": {**FILE, "blob": "AAAA"}}]},
            "[Not shown: file file:///a, application/zip, 3 bytes]",
        ),
        ({"content": [{"type": "resource_link", "name": "a", **FILE}]}, "[Link to a: file:///a]"),
    ],
)
def test_every_kind_of_result_becomes_words(sent, text):
    result = result_as_text(CallToolResult.model_validate({"content": [], **sent}))
    assert (result.text, result.failed) == (text, sent.get("isError", False))
