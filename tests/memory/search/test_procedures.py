import pytest

from memory.search.documents import STEP, Kind, Passage
from memory.search.procedures import best_procedures
from tests.support.shelves import NOW, Documents, keys, whole_shelf


def playbook(shelf="team"):
    source = Documents(shelf)
    source.put("export", "Raise the export timeout", "CSV export times out", kind=Kind.PROCEDURE)
    steps = [Passage(STEP, "Verify their identity."), Passage(STEP, "Send a reset link.")]
    return source.put("password", "Recover password", *steps, kind=Kind.PROCEDURE)


async def choose(search, text, *sources):
    candidates = [(await whole_shelf(search, source), source.held) for source in sources]
    return keys(best_procedures(await search.query(text, NOW), candidates))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("our CSV export keeps timing out", ["export"]),
        ("can you reset my password?", ["password"]),
        ("how do I import contacts?", []),
        ("", []),
        ("how do I import a CSV?", []),
    ],
)
async def test_one_trigger_or_the_steps_alone_are_enough(either_search, text, expected):
    assert await choose(either_search, text, playbook()) == expected


async def test_a_copy_in_the_playbook_is_no_rival(search):
    text = "exporting a spreadsheet takes too long"
    alone = await choose(search, text, playbook())
    assert alone == ["export"]
    assert await choose(search, text, playbook("acme"), playbook()) == ["export", "export"]


async def test_two_procedures_with_one_trigger_are_no_rivals(search):
    trigger = "SSO login fails with error SAML-4012 after we rotated our certificate"
    source = Documents().put("learned", trigger, kind=Kind.PROCEDURE)
    source.put("runbook", "Mend SSO", trigger, kind=Kind.PROCEDURE)
    found = await choose(search, "SSO login fails with error SAML-4012", source)
    assert sorted(found) == ["learned", "runbook"]


async def test_a_request_between_two_procedures_gets_neither(search):
    source = Documents().put("lost", "Lost card", "I lost my card", kind=Kind.PROCEDURE)
    text = "can I get a second card for my daughter?"
    source.put("expired", "Expired card", "my card is expiring", kind=Kind.PROCEDURE)
    assert await choose(search, text, source) == []


async def test_a_procedure_for_another_error_code_is_not_offered(either_search):
    source = Documents().put("p", "Reconnect", "sync fails with ERR_CONN-42", kind=Kind.PROCEDURE)
    assert await choose(either_search, "sync fails with ERR_CONN-42", source) == ["p"]
    assert await choose(either_search, "sync fails with ERR_CONN-43", source) == []


async def test_only_the_given_procedures_are_considered(search):
    query = await search.query("CSV export times out", NOW)
    assert best_procedures(query, [(await whole_shelf(search, playbook()), ["password"])]) == []
    assert best_procedures(query, []) == []
