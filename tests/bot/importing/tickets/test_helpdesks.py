import pytest

from bot.importing.read_results import Omission
from memory import Circle, InvalidInputError
from tests.support.exports import read, said, write, write_lines, write_zip


def at(minute):
    return f"2024-05-01T10:{minute:02}:00Z"


def zendesk(id, requester, **more):
    ticket = {"id": id, "subject": f"Fault {id}", "description": "It fails", "status": "solved"}
    return ticket | {"requester_id": requester, "organization_id": id, "created_at": at(0)} | more


def comment(author, minute, body, public=True):
    return {"author_id": author, "created_at": at(minute), "body": body, "public": public}


def test_zendesk_comments_find_their_ticket_in_the_same_folder(tmp_path):
    path = write(tmp_path / "tickets.json", {"tickets": [zendesk(1, 10), zendesk(2, 20)]})
    page = [comment(20, 0, "It fails"), comment(9, 1, "Old cert", False), comment(9, 2, "Rotate")]
    write(tmp_path / "comments (1).json", {"comments": page})
    write(tmp_path / "orgs.json", {"organizations": [{"id": 2, "name": "Globex"}]})
    history = read(path)
    assert history.owners == ["zendesk-1", "globex"]
    assert [said(ticket) for ticket in history.tickets] == [
        [("customer", "It fails")],
        [("customer", "It fails"), ("agent", "Old cert", "private"), ("agent", "Rotate")],
    ]
    assert read(tmp_path).tickets == history.tickets


def test_comments_of_several_tickets_in_one_list_are_not_guessed_at(tmp_path):
    path = write(tmp_path / "tickets.json", {"tickets": [zendesk(1, 10), zendesk(2, 20)]})
    merged = [comment(10, 0, "It fails"), comment(9, 1, "For one"), comment(20, 0, "It fails")]
    write(tmp_path / "comments.json", {"comments": merged})
    history = read(path)
    assert [len(ticket.messages) for ticket in history.tickets] == [1, 1]
    assert "Nothing in comments.json could be matched" in history.notes


def test_zendesks_zipped_account_export(tmp_path):
    nested = {"organization": {"id": 5, "name": "Acme"}, "dates": {"solved_at": at(30)}}
    tickets = [
        zendesk(1, 10, **nested, comments=[comment(10, 0, "It fails"), comment(-1, 1, "Received")]),
        zendesk(2, 10, **nested, comments=[comment(9, 0, "It fails", False)]),
        zendesk(3, 10, status="deleted"),
    ]
    lines = write_lines(tmp_path / "lines", tickets).read_text()
    history = read(write_zip(tmp_path / "export.zip", {"export-1.json": lines}))
    public, internal = history.tickets
    assert (history.owners, history.omissions) == (["acme", "acme"], [Omission.SPAM])
    assert (said(public)[1], public.resolved_at.minute) == (("bot", "Received"), 30)
    assert (said(internal), internal.audience.circle) == (
        [("agent", "It fails", "private")],
        Circle.STAFF,
    )


def test_organizations_that_are_spelled_alike_stay_apart(tmp_path):
    path = write(tmp_path / "tickets.json", {"tickets": [zendesk(10, 1), zendesk(9, 2)]})
    names = [{"id": 10, "name": "Acme Inc"}, {"id": 9, "name": "Acme, Inc."}]
    write(tmp_path / "orgs.json", {"organizations": names})
    assert read(path).owners == ["acme-inc-10", "acme-inc"]


def test_without_zendesks_users_a_requester_who_is_never_assigned_is_a_customer(tmp_path):
    talk = [comment(10, 0, "It fails"), comment(20, 1, "Me too"), comment(9, 2, "Rotate")]
    tickets = [zendesk(1, 10, comments=talk, assignee_id=9), zendesk(2, 20), zendesk(3, 9)]
    first = read(write_lines(tmp_path / "t.json", tickets)).tickets[0]
    assert [role for role, _ in said(first)] == ["customer", "customer", "agent"]


def test_freshdesk_tickets_conversations_and_companies(tmp_path):
    ticket = {"id": 1, "subject": "Slow", "description": "<div>So slow</div>", "status": 2}
    path = write(tmp_path / "t.json", [ticket | {"company_id": 4, "created_at": at(0)}])
    reply = {"ticket_id": 1, "incoming": False, "created_at": at(1)}
    replies = [
        reply | {"id": 1, "body": "<p>VIP</p>", "private": True},
        reply | {"id": 2, "body_text": "Add an index", "private": False},
        reply | {"id": 3, "body_text": "For another", "private": False, "ticket_id": 2},
    ]
    companion = write(tmp_path / "c.json", replies)
    write(tmp_path / "companies.json", [{"id": 4, "name": "Acme", "domains": []}])
    history = read(path)
    assert (history.owners, history.tickets[0].resolved_at) == (["acme"], None)
    assert said(history.tickets[0]) == [
        ("customer", "So slow"),
        ("agent", "VIP", "private"),
        ("agent", "Add an index"),
    ]
    with pytest.raises(InvalidInputError, match=r"only accompanies Freshdesk.*/api/v2/tickets"):
        read(companion)


def test_an_intercom_list_is_completed_by_whole_conversations(tmp_path):
    def part(kind, author, body, **more):
        return {"part_type": kind, "author": {"type": author}, "body": body, **more}

    listed = {"type": "conversation", "id": "7", "created_at": 1714557600, "state": "closed"}
    listed |= {"source": part(None, "user", "<p>No mail</p>"), "company": {"name": "Acme"}}
    path = write(tmp_path / "list.json", {"conversations": [listed]})
    assert "/conversations/ID" in read(path).notes
    parts = [
        part("comment", "bot", "Hello"),
        part("assignment", "admin", None),
        part("note_and_reopen", "admin", "Bounced"),
        part("comment", "user", "my password", redacted=True),
        part("close", "admin", "Unblocked"),
    ]
    write(tmp_path / "7.json", listed | {"conversation_parts": {"conversation_parts": parts}})
    assert said(read(path).tickets[0]) == [
        ("customer", "No mail"),
        ("bot", "Hello"),
        ("agent", "Bounced", "private"),
        ("agent", "Unblocked"),
    ]


def test_jira_comments_are_public_only_when_they_say_so(tmp_path):
    def remark(body, **more):
        return {"author": {"accountId": "sam"}, "body": body, "created": at(1), **more}

    fields = {
        "summary": "Sync stops",
        "description": "h1. Since Monday",
        "created": "2024-05-01T17:00:00.000+0700",
        "resolution": {"name": "Duplicate"},
        "issuelinks": [
            {"type": {"name": "Duplicate"}, "outwardIssue": {"key": "SD-0"}},
            {"type": {"name": "Duplicate"}, "inwardIssue": {"key": "SD-5"}},
            {"type": {"name": "Blocks"}, "outwardIssue": {"key": "SD-6"}},
        ],
        "status": {"name": "Erledigt", "statusCategory": {"key": "done"}},
        "customfield_1": [{"name": "Acme", "_links": {"self": "https://j.example/organization/1"}}],
        "comment": {"comments": [remark("Unsaid"), remark("Inner", jsdPublic=False)]},
    }
    issue = {"id": "9", "key": "SD-1", "self": "https://j.example/rest/api/2/issue/9"}
    path = write(tmp_path / "issues.json", {"issues": [issue | {"fields": fields}]})
    links = {"self": "https://j.example/rest/servicedeskapi/request/9/comment/3"}
    public = remark("Restart", public=True, _links=links, created={"iso8601": at(2)})
    write(tmp_path / "comments.json", {"values": [public]})
    history = read(path)
    (ticket,) = history.tickets
    assert (history.owners, ticket.url) == (["acme"], "https://j.example/browse/SD-1")
    assert ticket.resolved_at.minute == 2
    assert ticket.resolution == "Closed as Duplicate (a duplicate of SD-0)"
    assert said(ticket) == [
        ("customer", "Since Monday"),
        ("agent", "Unsaid", "private"),
        ("agent", "Inner", "private"),
        ("agent", "Restart"),
    ]
    declared = read(path, public_comments=True).tickets[0]
    assert [message.text for message in declared.messages if message.private] == ["Inner"]


def test_a_bad_record_does_not_stop_the_others(tmp_path):
    tickets = [zendesk(1, 10, created_at="soon"), zendesk(2, 10, comments=7), zendesk(3, 10)]
    history = read(write(tmp_path / "t.json", {"tickets": tickets}))
    assert [ticket.id for ticket in history.tickets] == ["3"]
    assert history.problems[0].startswith("t.json, record 1: \"created_at\" is 'soon', but")
    assert history.problems[1].startswith('t.json, record 2: "comments"')
