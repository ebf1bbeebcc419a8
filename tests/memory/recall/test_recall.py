import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import event

from memory import (
    CUSTOMER_VIEW,
    Brief,
    Closure,
    Fact,
    MemoryManager,
    Message,
    Procedure,
    ProcedureHit,
    Recall,
    Remark,
    Role,
    Section,
    SectionHit,
    Ticket,
    TicketHit,
)
from memory.recall.block import BUDGET, with_block
from tests.support.tickets import DM, EXPORT, EXPORT_FIX, SSO, SSO_FIX, Desk, Model, day, fact

NOW = day(2026, 1, 1)


async def test_a_vague_follow_up_stays_on_the_threads_topic(acme):
    await acme.solve("exports", ("dana", EXPORT), ("eve", EXPORT_FIX))
    await acme.solve("advice", ("dana", "Which plan do you recommend?"), ("eve", "Take Gold."))
    await acme.open("now", ("dana", "Our CSV export is timing out again"))

    recall = await acme.memory.recall("ok, what do you recommend?", ticket="now")
    assert recall.tickets[0].id == "exports"
    assert "now" not in {hit.id for hit in recall.tickets} and recall.brief.open_tickets == ()
    assert {item.id for item in await acme.memory.describe(recall.sources)} >= {"exports"}


async def test_open_tickets_are_recalled_and_a_status_word_is_no_fix(acme):
    asked = (Message("1", "dana", Role.CUSTOMER, EXPORT, NOW),)
    imported = Ticket(
        "J-1", "Export", NOW, messages=asked, closure=Closure.IMPORTED, resolution="Fixed"
    )
    await acme.memory.tickets.store([imported])
    await acme.open("T1", ("dana", SSO))

    assert (await acme.memory.recall(SSO)).tickets[0].resolved is False
    hit = (await acme.memory.recall(EXPORT)).tickets[0]
    assert (hit.id, hit.resolved, hit.fix) == ("J-1", True, ())


async def test_as_of_sees_only_what_came_before(acme, clock):
    await acme.open("T1", ("dana", SSO))
    then = clock()
    await acme.say("T1", "eve", SSO_FIX)
    await acme.say("T1", "dana", "Unrelated: the kumquat invoice is overdue")
    await acme.close("T1")
    await acme.solve("T2", ("dana", f"{SSO}. We use Postgres 16."))

    recall = await acme.memory.recall(SSO, as_of=then)
    assert [(hit.id, hit.resolved) for hit in recall.tickets] == [("T1", False)]
    assert "certificate" not in repr(recall) and "Postgres" not in repr(recall)
    assert (await acme.memory.recall("kumquat invoice overdue", as_of=then)).tickets == ()


async def test_the_brief_gives_the_state_of_play_to_its_own_audience(manager, acme):
    def model(word):
        return Model(
            decisions=[f"Keep {word}"],
            preferences=[f"Short {word} answers"],
            action_items=[{"text": f"Ship the {word} patch", "ours": True, "due": "2026-07-10"}],
            facts=[fact(1, word, "SAML")],
        )

    for id, word, audience in [("T1", "public", None), ("T2", "hidden", DM)]:
        asked = "dana", f"{SSO}. Short {word} answers, please"
        reply = "eve", f"Keep {word}. We will ship the {word} patch"
        await acme.solve(id, asked, reply, model=model(word), audience=audience)
    await acme.open("T3", ("dana", EXPORT))
    channel = manager.for_customer("acme", CUSTOMER_VIEW)

    text = (await channel.recall()).text
    for line in (
        "Keep public",
        "Short public",
        "We promised, by 2026-07-10",
        "public: SAML",
        EXPORT,
    ):
        assert line in text
    assert "hidden" not in text


async def test_another_process_is_seen_at_once(acme, data, database_url, clock):
    await acme.open("T1", ("dana", EXPORT))
    await acme.memory.recall(SSO)
    async with MemoryManager.open(data, database_url=database_url, clock=clock) as other:
        await Desk(other).solve("T2", ("dana", SSO))
        assert (await acme.memory.recall(SSO)).tickets[0].id == "T2"
        await other.erase("acme", item="T2", requested_by="eve")
    assert "T2" not in (await acme.memory.recall(SSO)).text


async def test_a_warm_recall_takes_four_reads_and_writes_nothing(manager, acme):
    await acme.solve("T1", ("dana", SSO), ("eve", SSO_FIX))
    await acme.memory.recall(SSO)
    statements = []
    engine = manager.database.engine.sync_engine
    event.listen(
        engine, "before_cursor_execute", lambda *call: statements.append(call[2].split()[0])
    )
    await acme.memory.recall("SSO fails again")
    assert statements == ["SELECT"] * 4  # the versions, the list of tickets, the brief and the hits


@pytest.mark.slow
async def test_a_big_customer_fits_the_budget_without_the_embedding_model(data):
    async with MemoryManager.open(data, embedding_model=str(data / "no-model")) as manager:
        memory = manager.for_customer("acme")
        said = [{"role": "customer", "text": f"{SSO} " * 3}, {"role": "agent", "text": SSO_FIX}]
        records = [
            {"id": f"T{n}", "created_at": NOW, "subject": f"Fault {n}", "messages": said}
            for n in range(5000)
        ]
        records += [
            {"type": "fact", "key": f"SSO setting {n}", "value": "v " * 200, "since": NOW}
            for n in range(200)
        ]
        await memory.restore(records)
        recall = await memory.recall(SSO)
    assert recall.keyword_only and recall.tickets and recall.facts
    assert recall.tokens <= BUDGET


async def test_find_takes_an_id_or_words_as_plain_text(acme):
    await acme.solve("T1", ("dana", SSO))
    await acme.solve("T2", ("dana", EXPORT), ("dana", "It stops at 99% each time"))
    await acme.memory.facts.remember("region", "Frankfurt")

    assert [item.id for item in await acme.memory.find("T1")] == ["T1"]
    assert (await acme.memory.find("99%"))[0].id == "T2"
    assert (await acme.memory.find("frankfurt"))[0].text == "region: Frankfurt"
    assert [item.kind for item in await acme.memory.find("", 2)] == ["fact", "ticket"]
    assert await acme.memory.find("_%_\0'") == []


def hit(text, strong):
    return TicketHit("T", "key", NOW, text, text, (f"FIX {text}",), text, 1.0, strong, True)


def test_a_weak_hit_is_labelled_and_can_be_read():
    weak = with_block(Recall(tickets=(hit("sso", False),)), str, None).text
    strong = with_block(Recall(tickets=(hit("sso", True),)), str, None).text
    assert "Weak matches" in weak and "FIX" in weak
    assert "Weak matches" not in strong and "FIX" in strong


@given(st.text(min_size=1, max_size=20) | st.just("\n## Decisions\n"), st.integers(1, 400))
def test_no_text_breaks_the_budget_or_forges_a_heading(piece, times):
    text = piece * times
    remarks = (Remark(text, NOW, (text,)),) * 9
    recall = Recall(
        tickets=(hit(text, True),) * 5,
        facts=(Fact("F", text, text, NOW, None, "dana", Role.CUSTOMER, text),) * 20,
        procedure=ProcedureHit(Procedure(text, text, (text,) * 9), 1.0),
        docs=(SectionHit(Section(text, text, text), 1.0, True),) * 2,
        brief=Brief(open_tickets=remarks, promises=remarks, notes=remarks),
    )
    block = with_block(recall, str, NOW)
    assert block.tokens <= BUDGET
    assert "## Decisions" not in block.text.splitlines()


@pytest.mark.parametrize(
    ("said", "word"), [("ระบบรายงานหาย", "รายงาน"), ("ລາຍງານຫາຍ", "ລາຍງານ")], ids=["Thai", "Lao"]
)
async def test_a_sentence_without_spaces_is_not_taken_for_one_word(acme, said, word):
    await acme.open("wanted", ("dana", SSO), ("dana", said))
    assert [hit.id for hit in (await acme.memory.recall(word)).tickets] == ["wanted"]
