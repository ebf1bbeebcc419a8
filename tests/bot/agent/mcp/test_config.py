import json

import pytest

from bot.agent.mcp.config import read_config
from memory import InvalidInputError


def one(**entry):
    return json.dumps({"mcpServers": {"shop": {"command": "serve", **entry}}})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (one(allow=["a"], approve=["a"]), "'a' is in both"),
        (one(aprove=["a"]), "may mean 'approve'"),
        (one(bindings={"a": "customer"}), "may mean 'bind'"),
        (one(Allow=["a"]), "may mean 'allow'"),
        (one(bind={"a": "hunter2"}), "'bind.a' is wrong"),
        (one(allow="a"), "'allow' is wrong"),
        (one(allow=["*"]), "no wildcards"),
        (one(timeout=30000), "'timeout' is wrong"),
        (one(type="sse"), "'type' is wrong"),
        (one(url="https://example.com"), "either `command`"),
        (one(command=None, url="hunter2@example.com"), "must start with http"),
        (one(env={"TOKEN": "${UNSET}"}), "UNSET"),
        ('{"mcpServers": {"shop": []}}', "must be an object"),
        ('{"mcpServers": {}, "bind": {}}', "inside each server"),
        ('{"mcpServers": {"shop": {"bind": {}, "bind": {}}}}', "appears twice"),
        ('{"servers": {}}', "mcpServers"),
        ('{\n"mcpServers": {},\n}', "is not valid JSON"),
        ("[" * 100_000, "recursion"),
        (" " * 1_000_001, "over 1 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_in_one_line(tmp_path, text, complaint):
    path = tmp_path / "mcp.json"
    path.write_text(text)
    with pytest.raises(InvalidInputError) as refusal:
        read_config(path, {})
    message = str(refusal.value)
    assert complaint in message and str(path) in message
    assert "\n" not in message and "hunter2" not in message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_another_host_is_read_but_grants_nothing(tmp_path, encoding):
    shop = {
        "command": "serve",
        "args": ["${REGION:-eu}", "$literal"],
        "env": {"TOKEN": "${TOKEN}"},
        "autoApprove": ["refund"],
        "description": "Orders",
    }
    path = tmp_path / "mcp.json"
    path.write_text(json.dumps({"mcpServers": {"shop": shop, "old": {"disabled": True}}}), encoding)

    (server,) = read_config(path, {"TOKEN": "hunter2"}).values()

    assert (server.args, server.env) == (["eu", "$literal"], {"TOKEN": "hunter2"})
    assert (server.listed, server.cwd) == ([], tmp_path)
    assert "hunter2" not in repr(server)
