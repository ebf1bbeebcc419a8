from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from bot.operations.replay.episodes import episode_of
from memory import Message, Role, Summary, Ticket

START = datetime(2026, 1, 5, tzinfo=UTC)


def hour(number):
    return START + timedelta(hours=number)


@given(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from(Role), st.booleans()), max_size=6),
    st.none() | st.integers(0, 12),
    st.integers(0, 14),
)
def test_nothing_is_seen_before_its_time(said, resolved, later):
    messages = tuple(
        Message(str(number), "x", role, f"Restart pump {number}", hour(at), private=private)
        for number, (at, role, private) in enumerate(sorted(said))
    )
    ticket = Ticket(
        "T-1",
        "The pump stalls",
        START,
        messages=messages,
        resolved_at=None if resolved is None else hour(resolved),
        resolution="Bleed the valve",
        summary=Summary("Written afterwards"),
    )
    episode = episode_of("acme", ticket)
    assert episode.opening.messages[-1].role is Role.CUSTOMER
    assert episode.opening.resolution is None

    moment = episode.asked_at + timedelta(hours=later)
    known = episode.before(moment)
    assert all(each.at < moment for each in known.messages[len(episode.opening.messages) :])
    assert {each for each in messages if each.at < moment} <= set(known.messages)
    assert known.resolution is None or hour(resolved) < moment
    assert known.summary is None


def test_an_agents_reply_is_never_taken_for_the_question():
    reply = Message("1", "sam", Role.AGENT, "Bleed the valve.", START)
    episode = episode_of("acme", Ticket("T-1", "The pump stalls", START, messages=(reply,)))
    assert (episode.request, episode.agent_did) == ("The pump stalls", "Bleed the valve.")
    assert reply not in episode.opening.messages
