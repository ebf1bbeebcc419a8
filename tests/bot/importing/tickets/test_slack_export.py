import pytest

from bot.importing.read_results import Omission
from bot.importing.tickets.reading import LinkedChannel
from bot.slack.ids import ticket_id
from memory import Audience, Circle, InvalidInputError
from tests.support.exports import post, read, said, slack_files, ts, write, write_zip

HOUR = 3600


def exported(tmp_path, posts, **options):
    return read(write_zip(tmp_path / "export.zip", slack_files(posts)), **options)


def test_a_thread_that_spans_days_is_one_ticket_with_its_live_id(tmp_path):
    files = slack_files(
        [
            post(0, "UEXT", "<@USAM> sync &amp; export fail", 0, user_team="TACME"),
            post(5, "UKIM", "joined", subtype="channel_join"),
        ]
    )
    files["help/2023-11-15.json"] = [post(30 * HOUR, "USAM", "Restart the agent", 0)]
    files["canvases.json"] = []
    zipped = read(write_zip(tmp_path / "e.zip", {f"My export/{k}": v for k, v in files.items()}))
    (ticket,) = zipped.tickets
    assert (ticket.id, ticket.messages[1].id) == (ticket_id("CHELP", ts(0)), ts(30 * HOUR))
    assert said(ticket) == [
        ("customer", "@Sam Lee sync & export fail"),
        ("agent", "Restart the agent"),
    ]
    assert (zipped.owners, ticket.audience.circle) == (["help"], Circle.CUSTOMER)
    for name, content in files.items():
        write(tmp_path / "folder" / name, content)
    assert read(tmp_path / "folder").tickets == zipped.tickets


def test_without_threads_a_pause_ends_a_conversation(tmp_path):
    posts = [
        post(0, "UKIM", "VPN is down"),
        post(300, "UKIM", "since noon"),
        post(600, "USAM", "Use the backup"),
        post(5 * HOUR, "USAM", "Who owns billing?"),
        {"ts": ts(9 * HOUR), "subtype": "bot_message", "bot_id": "B1", "text": "Deployed"},
    ]
    history = exported(tmp_path, posts)
    first, second = history.tickets
    assert [role for role, _ in said(first)] == ["customer", "customer", "agent"]
    assert said(second) == [("customer", "Who owns billing?")]
    assert (first.audience.circle, history.omissions) == (Circle.MEMBERS, [Omission.BOTS_ONLY])


def test_bursts_join_threads_stay_apart_and_a_root_may_be_missing(tmp_path):
    posts = [
        post(0, "UGUEST", "hey"),
        post(5, "UGUEST", "sync is failing", 5),
        post(10, "UGUEST", "also, invoices", 10),
        post(20, "USAM", "Fixed sync", 5),
        post(30, "USAM", "Sent it", 10),
        post(40, "USAM", "An answer to an older question", -HOUR),
    ]
    tickets = exported(tmp_path, posts).tickets
    assert [(t.id, len(t.messages)) for t in tickets] == [
        (ticket_id("CHELP", ts(second)), count) for second, count in [(-HOUR, 1), (0, 3), (10, 2)]
    ]


def test_private_places_are_read_only_through_a_link(tmp_path):
    secret = [post(0, "USAM", "secret")]
    files = slack_files([post(0, "UKIM", "public")]) | {
        "groups.json": [{"id": "GHR", "name": "hr"}, {"id": "GVIP", "name": "vip"}],
        "dms.json": [{"id": "D1"}],
        "mpims.json": [{"id": "G9", "name": "mpdm-a--b-1"}],
        **{f"{name}/2023-11-14.json": secret for name in ("hr", "D1", "mpdm-a--b-1", "unlisted")},
        "vip/2023-11-14.json": [post(0, "UGUEST", "linked")],
    }
    links = {"GVIP": LinkedChannel("acme", Audience(Circle.MEMBERS, "room"))}
    history = read(write_zip(tmp_path / "e.zip", files), links=links, customer="globex")
    assert [(t.messages[0].text, t.audience) for t in history.tickets] == [
        ("public", Audience(Circle.MEMBERS)),
        ("linked", Audience(Circle.ROOM, "room")),
    ]
    assert history.owners == ["globex", "acme"]
    assert history.omissions == [Omission.PRIVATE_CHANNEL, Omission.DM, Omission.DM]
    assert history.problems == ["unlisted: this folder is not a channel that the export lists."]


def test_one_customer_is_never_given_several_channels(tmp_path):
    files = slack_files([post(0, "UKIM", "ours")]) | {
        "channels.json": [{"id": "CHELP", "name": "help"}, {"id": "CACME", "name": "ext-acme"}],
        "ext-acme/2023-11-14.json": [post(0, "UEXT", "theirs", user_team="TACME")],
    }
    for name, content in files.items():
        write(tmp_path / "export" / name, content)
    with pytest.raises(InvalidInputError, match="channels link"):
        read(tmp_path / "export", customer="acme")
    one = read(tmp_path / "export/ext-acme", customer="acme")
    assert [(t.messages[0].text, t.audience) for t in one.tickets] == [("theirs", Audience())]
    assert (one.owners, one.problems) == (["acme"], [])


@pytest.mark.parametrize("asker", ["UGUEST", "UKIM"])
def test_a_late_reply_joins_its_question(tmp_path, asker):
    posts = [post(0, asker, "VPN is down"), post(6000, "USAM", "Use the backup")]
    history = exported(tmp_path, [*posts, post(12000, asker, "Now mail is slow")])
    assert [len(ticket.messages) for ticket in history.tickets] == [2, 1]


def test_a_damaged_day_or_message_costs_only_itself(tmp_path):
    files = slack_files([{"ts": "soon", "text": "lost"}, post(0, "UKIM", "kept")])
    files["help/2023-11-15.json"] = '[{"ts": '
    history = read(write_zip(tmp_path / "e.zip", files))
    assert [ticket.messages[0].text for ticket in history.tickets] == ["kept"]
    assert [problem.partition(":")[0] for problem in history.problems] == [
        "help/2023-11-14.json, record 1",
        "help/2023-11-15.json, line 1",
    ]


EMAIL = {
    "mode": "email",
    "subject": "Request:",
    "plain_text": "VPN drops",
    "from": [{"address": "a@b.example"}],
}


@pytest.mark.parametrize(
    "root",
    [
        post(0, "", "Request:\nVPN drops", 0, subtype="bot_message", bot_id="B1"),
        post(0, "USLACKBOT", "", 0, files=[EMAIL]),
    ],
)
def test_a_form_or_an_email_is_the_request(tmp_path, root):
    posts = [root, post(60, "USAM", "Lower the MTU", 0)]
    (ticket,) = read(write_zip(tmp_path / "e.zip", slack_files(posts))).tickets
    assert said(ticket) == [("customer", "Request:\nVPN drops"), ("agent", "Lower the MTU")]


def test_a_folder_may_spell_its_channel_in_another_width(tmp_path):
    day = [post(0, "UGUEST", "It is blank")]
    files = {"channels.json": [{"id": "C1", "name": "ビューア"}], "ﾋﾞｭｰｱ/2023-11-14.json": day}
    history = read(write_zip(tmp_path / "one.zip", files))
    assert (history.owners, history.problems) == (["ビューア"], [])

    history = read(write_zip(tmp_path / "two.zip", {**files, "ビューア/2023-11-14.json": []}))
    assert (history.owners, len(history.problems)) == ([], 1)
