"""A customer is an identity: no spelling makes a second one, and no name merges two."""

import json

import pytest
from sqlalchemy import text

from bot.store.account_names import near_ids
from tests.support.memory_commands import SSO, casekeep, reported, store, ticket, with_memory

FACT = ("--key", "plan", "--value", "Pro")


def held():
    return {each.customer.id: each.tickets for each in with_memory(lambda m: m.customers())}


def respell(old, new):
    """Makes the twin that an earlier release could."""

    async def work(memory):
        async with memory.database.write() as conn:
            ids = {"old": old, "new": new, "folded": new.lower()}
            await conn.execute(text("UPDATE customers SET id = :new WHERE id = :old"), ids)
            await conn.execute(
                text("UPDATE customer_names SET id = :new, folded = :folded WHERE id = :old"), ids
            )

    with_memory(work)


@pytest.fixture
def twins():
    store("Acme", ticket("T-1", "2024-03-02", SSO, "Upload the metadata."))
    store("x", ticket("T-1", "2024-04-02", "Webhooks time out", "Allow our addresses."))
    store("x", ticket("T-2", "2024-05-02", "Exports are empty", "Pick a month."))
    casekeep("remember", "--customer", "x", *FACT)
    respell("x", "acme")


def test_no_spelling_makes_a_second_customer_or_escapes_an_erasure(tmp_path):
    store("Caf\u00e9", ticket("T-1", "2024-03-02", SSO, "Upload the metadata."))
    store("CAFE\u0301", ticket("T-2", "2024-03-03", SSO, "Upload it again."))
    casekeep("remember", "--customer", "caf\u00e9", *FACT)
    assert held() == {"Caf\u00e9": 2}
    (tmp_path / "old.jsonl").write_text(casekeep("export", "--customer", "caf\u00e9").stdout)

    casekeep("forget", "--customer", "CAF\u00c9", "--yes")
    casekeep("import", "old.jsonl", "--customer", "caf\u00e9")
    assert held() == {}


def test_a_near_id_is_created_only_on_request():
    casekeep("remember", "--customer", "acme-inc", *FACT)
    assert "--new" in casekeep("remember", "--customer", "acme", *FACT, code=1).stderr
    casekeep("promises", "add", "--customer", "acme", "Call back", code=1)
    assert list(held()) == ["acme-inc"]
    casekeep("remember", "--customer", "acme", *FACT, "--new")
    assert near_ids("globx", ["globex", "acme"]) == ["globex"]
    assert near_ids("account-12", ["account-13", "a"]) == []


def test_an_erasure_of_one_twin_names_the_other(twins):
    said = casekeep("forget", "--customer", "Acme", "--yes").stdout
    assert "not all gone: acme" in said and "it is gone" not in said
    assert held() == {"acme": 2}


def test_doctors_command_joins_twins_and_keeps_their_erasures(twins, tmp_path):
    casekeep("channels", "link", "C01", "--customer", "acme", "--mode", "auto")
    old = [
        line
        for line in casekeep("export", "--customer", "acme").stdout.splitlines()
        if "T-2" in line
    ]
    (tmp_path / "old.jsonl").write_text("\n".join(old))
    casekeep("forget", "--customer", "acme", "--item", "T-2", "--yes")
    assert "casekeep join acme --into Acme" in json.dumps(reported("doctor"))

    casekeep("join", "acme", "--into", "Acme")
    casekeep("import", "old.jsonl")
    assert held() == {"Acme": 2}
    assert reported("channels", "list")[0]["customer"] == "Acme"
    found = casekeep("recall", "--customer", "acme", "Webhooks time out").stdout
    assert "Allow our addresses" in found and "Pro" in found


def zendesk(id, company):
    fields = {"subject": f"Q{id}", "description": f"Q{id}", "organization": company}
    return {"id": id, "created_at": f"2024-03-0{id}T10:00:00Z", **fields}


def freshdesk(id, company):
    fields = {"subject": f"Q{id}", "description_text": f"Q{id}", "company": company}
    return {"id": id, "created_at": f"2024-03-0{id}T10:00:00Z", **fields}


def intercom(id, company):
    fields = {"type": "conversation", "source": {"body": f"Q{id}"}, "company": company}
    return {"id": id, "created_at": 1709373600 + id, **fields}


def jira(id, company):
    fields = {"summary": f"Q{id}", "created": f"2024-03-0{id}T10:00:00Z"}
    return {"key": f"H-{id}", "fields": {**fields, "organizations": [company]}}


@pytest.mark.parametrize("helpdesk", [zendesk, freshdesk, intercom, jira])
def test_an_organization_goes_by_its_id_when_another_takes_its_name(tmp_path, helpdesk):
    later = [(2, 30, "Acme"), (3, 10, "Acme Group")]
    for rows in ([(1, 10, "Acme")], later, later):
        tickets = [helpdesk(id, {"id": company, "name": name}) for id, company, name in rows]
        (tmp_path / "tickets.json").write_text(json.dumps(tickets))
        casekeep("import", "tickets.json")
    assert held() == {"acme": 2, "acme-30": 1}
