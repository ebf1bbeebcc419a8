from datetime import date
from pathlib import Path

import openpyxl
import pytest

from memory import CUSTOMER_VIEW, STAFF_VIEW, Role
from tests.support.memory_commands import casekeep, reported, with_memory

TABLE = 'Customer,Plan,Renewal_Date\n"Acme, Inc.",Team,2027-03-01\nglobex,Free,\n'
STORED = {"acme-inc": {"plan": "Team", "renewal date": "2027-03-01"}, "globex": {"plan": "Free"}}


def load(text, *options, code=0):
    Path("crm.csv").write_text(text)
    return casekeep("remember", "--from", "crm.csv", *options, code=code)


def facts(view=STAFF_VIEW):
    async def read(memory):
        return {
            id: {f.key: f.value for f in await memory.for_customer(id, view).facts.current()}
            for id in await memory.customer_ids()
        }

    return with_memory(read)


def test_each_column_is_staffs_until_it_is_shared_and_is_stored_once():
    assert "3 facts" in load(TABLE).stdout
    assert (facts(), facts(CUSTOMER_VIEW)) == (STORED, {"acme-inc": {}, "globex": {}})
    assert "0 facts; 3 unchanged" in load(TABLE).stdout
    load(TABLE, "--public")
    assert facts(CUSTOMER_VIEW) == STORED
    assert "1 fact; 2 unchanged" in load(TABLE.replace("Free", "Business")).stdout
    assert facts(CUSTOMER_VIEW)["globex"] == {"plan": "Business"}
    load(TABLE, "--staff-only")
    assert (facts(), facts(CUSTOMER_VIEW)) == (STORED, {"acme-inc": {}, "globex": {}})


def test_a_key_that_the_customer_has_used_does_not_share_our_value():
    with_memory(
        lambda memory: memory.for_customer("globex").facts.remember(
            "renewal", "In March", speaker="dana", role=Role.CUSTOMER
        )
    )
    load("customer,renewal\nglobex,Likely to leave\n")
    assert facts(CUSTOMER_VIEW) == {"globex": {"renewal": "In March"}}


def test_what_was_erased_or_forgotten_stays_out():
    load(TABLE)
    plan = next(
        f for f in reported("recall", "--customer", "acme-inc")["facts"] if f["key"] == "plan"
    )
    with_memory(lambda memory: memory.erase("acme-inc", item=plan["id"], requested_by="test"))
    with_memory(lambda memory: memory.erase("globex", requested_by="test"))
    said = load(TABLE.replace("globex", "GLOBEX")).stderr
    assert "line 2: forgotten before" in said and "line 3: that customer was erased" in said
    assert facts() == {"acme-inc": {"renewal date": "2027-03-01"}}


def test_a_new_id_near_a_known_one_is_not_created_unasked():
    load(TABLE)
    table = "customer,plan\nacme,Free\nhooli-eu,Team\nhooli,Team\n"
    said = load(table, code=1).stderr
    assert "line 2" in said and "acme-inc" in said and "--new" in said
    assert sorted(facts()) == ["acme-inc", "globex", "hooli", "hooli-eu"]
    load(table, "--new")
    assert facts()["acme"] == {"plan": "Free"}


@pytest.mark.parametrize(
    "rows",
    [",Team,", "hooli,Team,soon,extra", "hooli,Team," + "long " * 1000, "hooli,Team,\nHooli,Free,"],
    ids=["no customer", "too wide", "too long", "contradicted"],
)
def test_a_bad_row_is_named_and_stores_nothing(rows):
    assert "crm.csv, line 4" in load(f"{TABLE}{rows}\n", code=1).stderr
    assert facts() == STORED


@pytest.mark.parametrize("header", ["name,plan", "customer", "customer,Plan,plan"])
def test_a_bad_header_stores_nothing(header):
    load(f"{header}\nacme,Team\n", code=1)
    assert facts() == {}


def test_a_crms_workbook_is_read_without_its_title_gaps_and_total():
    book = openpyxl.Workbook()
    for row in (
        ["Company", "Our own"],
        ["Account Name", "Type", "Seats", "Renews"],
        ["Globex", "Customer", 12.0, date(2027, 3, 1)],
        ["Hooli", "#N/A", 3, "-"],
        ["Total", None, 15],
    ):
        book.active.append(row)
    book.save("crm.xlsx")
    casekeep("remember", "--from", "crm.xlsx")
    globex = {"type": "Customer", "seats": "12", "renews": "2027-03-01"}
    assert facts() == {"globex": globex, "hooli": {"seats": "3"}}
