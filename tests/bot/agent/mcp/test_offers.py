import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Tool

from bot.agent.mcp.config import ServerConfig
from bot.agent.mcp.offers import Binding, catalog, tool_name

TEXT = {"type": "string"}
SPELLINGS = ["account_id", "accountId", "ACCOUNT-ID", " account_id", "ａccount_id", "account.id"]


def tool(name, extra=None, **arguments):
    return Tool(
        name=name, input_schema={"type": "object", "properties": arguments, **(extra or {})}
    )


def offered(tools, bind="account_id", allow=None, **more):
    allow = [each.name for each in tools] if allow is None else allow
    config = ServerConfig(command="x", allow=allow, bind={bind: "customer"} if bind else {}, **more)
    return catalog("shop", config, tools)


@given(st.sets(st.tuples(*[st.text("a_.é ", max_size=4) | st.just("x" * 70)] * 2), max_size=30))
def test_names_are_valid_and_never_shared(pairs):
    names = {tool_name(*pair) for pair in pairs}
    assert len(names) == len(pairs)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)


def test_where_the_server_name_ends_is_part_of_the_name():
    assert len({tool_name("a__b", "c"), tool_name("a", "b__c"), tool_name("a_", "_b__c")}) == 3


smuggled = st.recursive(
    st.sampled_from(SPELLINGS).map(lambda name: {name: "globex"}),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("and"), inner),
    max_leaves=5,
)


@given(smuggled, st.sampled_from([*SPELLINGS, "tenant"]), st.booleans())
def test_no_proposal_can_name_another_account(hidden, spelling, as_json):
    search = tool("a", {"additionalProperties": True}, account_id=TEXT, q=TEXT, filters={})
    proposed = {
        spelling: "globex",
        "q": "late",
        "filters": json.dumps(hidden) if as_json else hidden,
    }

    sent = offered([search]).offers["shop__a"].arguments(proposed, "acme")

    assert (sent["account_id"], sent["q"]) == ("acme", "late")
    assert "globex" not in json.dumps(sent)


def test_text_that_looks_like_json_is_left_alone():
    (offer,) = offered([tool("a", account_id=TEXT, details=TEXT)]).offers.values()
    details = '{"account_id": "from a log"}'
    assert offer.arguments({"details": details}, "acme")["details"] == details


def test_each_tool_gets_the_binding_in_its_own_spelling_or_not_at_all():
    found = offered(
        [tool("a", {"required": ["accountId"]}, accountId=TEXT), tool("status")], unbound=["status"]
    )
    spelt, status = found.offers.values()
    assert "accountId" not in json.dumps(spelt.input_schema)
    assert spelt.arguments({}, "acme") == {"accountId": "acme"}
    assert status.arguments({"account_id": "globex"}, "acme") == {}


@pytest.mark.parametrize(("customer", "sent"), [("42", 42), ("007", "007"), ("acme", "acme")])
def test_a_numeric_argument_gets_a_number_only_when_nothing_is_lost(customer, sent):
    schema = {"properties": {"id": {"anyOf": [{"type": "integer"}, {"type": "null"}]}}}
    assert Binding(["id"]).fill(schema, {}, customer) == {"id": sent}


def test_a_binding_that_matches_nothing_withholds_the_whole_server():
    found = offered([tool("a", account=TEXT), tool("unlisted", account_id=TEXT)], allow=["a"])
    assert not found.offers and "'account_id'" in found.problems[0]


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (tool("b", where={"properties": {"account_id": TEXT}}), "nested"),
        (tool("b", {"$defs": {"Q": {"properties": {"accountId": TEXT}}}}, q={}), "nested"),
        (tool("b", {"anyOf": [{"properties": {"q": TEXT}}]}), "top level"),
        (tool("b", **{"$filter": TEXT}), "'$filter'"),
    ],
)
def test_a_tool_that_cannot_be_offered_safely_is_withheld_alone(bad, problem):
    found = offered([tool("a", account_id=TEXT), bad])
    assert list(found.offers) == ["shop__a"] and problem in found.problems[0]


def test_a_misspelt_or_empty_list_is_reported():
    tools = [tool("get_order")]
    assert "may mean 'get_order'" in offered(tools, None, allow=["get_orders"]).problems[0]
    assert "offers nothing" in offered(tools, None, allow=[]).problems[0]


def test_an_open_schema_stays_open_where_nothing_is_bound():
    (offer,) = offered([tool("a", {"additionalProperties": True})], None).offers.values()
    assert offer.arguments({"any": 1}, "acme") == {"any": 1}


def test_a_tool_with_an_older_drafts_schema_is_left_out_and_named():
    found = offered([tool("old", ids={"type": "array", "items": [TEXT]}), tool("new")], bind=None)
    assert list(found.offers) == ["shop__new"]
    assert "'old'" in found.problems[0]
    assert "properties.ids.items" in found.problems[0]


def test_a_tool_that_lacks_the_bound_argument_is_withheld_unless_listed_as_unbound():
    tools = [tool("orders", account_id=TEXT), tool("invoices", org=TEXT), tool("status")]
    found = offered(tools, unbound=["status"])
    assert list(found.offers) == ["shop__orders", "shop__status"]
    assert "withholds 'invoices'" in found.problems[0]
    assert len(offered(tools, bind=None).offers) == 3
    with pytest.raises(ValueError, match="`allow` or `approve` too"):
        offered(tools, unbound=["statsu"])
