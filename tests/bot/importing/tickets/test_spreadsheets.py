import csv
import io
from datetime import UTC, datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.importing.tickets.columns import parse_map
from memory import Circle, InvalidInputError
from tests.support.exports import read, said, write

ROWS = [
    ["Ticket ID", "Subject", "Status", "Company Name", "Description", "Created time", "Solution"],
    [
        "1",
        "SSO fails",
        "Closed",
        "Acme, Inc.",
        'It "loops";\nsee café',
        "2025-03-02 10:15",
        "Rotate",
    ],
    ["2", "Slow export", "Open", "Globex", "<p>Takes <b>ages</b></p>", "2025-03-25 16:40", ""],
]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def test_a_row_becomes_a_ticket(tmp_path):
    history = read(write(tmp_path / "t.csv", as_csv(ROWS)))
    closed, waiting = history.tickets
    assert history.owners == ["acme-inc", "globex"]
    assert (closed.id, closed.subject, closed.resolution) == ("1", "SSO fails", "Rotate")
    assert closed.created_at == closed.resolved_at == datetime(2025, 3, 2, 10, 15, tzinfo=UTC)
    assert (said(waiting), waiting.resolved_at) == ([("customer", "Takes ages")], None)
    assert "read as UTC" in history.notes


@pytest.mark.parametrize(
    ("name", "id"),
    [
        ("AT&T (EMEA) / Ops", "at-t-emea-ops"),
        ("O'Neil Inc. - Köln", "oneil-inc-köln"),
        ("acme.example", "acme.example"),
        *((nobody, None) for nobody in ("N/A", "#N/A", "Unknown", "None", "-")),
    ],
)
def test_a_name_becomes_an_id_that_a_shell_takes_and_a_placeholder_none(tmp_path, name, id):
    rows = [["Company", "Subject", "Date"], [name, "Slow", "2025-03-02"]]
    assert read(write(tmp_path / "t.csv", as_csv(rows))).owners == [id]


def test_rows_with_one_id_and_different_customers_are_different_tickets(tmp_path):
    rows = [("Acme", "customer", "SSO fails"), ("Globex", "customer", "Slow"), ("", "agent", "Hm")]
    table = [["id", "date", "company", "role", "text"], *(["1", "2025-03-02", *r] for r in rows)]
    history = read(write(tmp_path / "t.csv", as_csv(table)))
    assert history.owners == ["acme", "globex"]
    assert [said(t) for t in history.tickets] == [[("customer", row[2])] for row in rows[:2]]
    assert [problem[:13] for problem in history.problems] == ["t.csv, line 4"]


def test_a_jira_reporter_is_one_author_and_a_customer_on_other_tickets_too(tmp_path):
    at = "2025-03-02 10:15"
    header = "Issue key,Summary,Description,Created,Reporter,Reporter Id,Assignee"
    rows = [
        [*header.split(","), "Organizations", "Organizations", *["Comment"] * 3],
        ["A-1", "SSO", "It loops", at, "Dana", "id-d", "Sam", "Acme", "Globex"]
        + [f"{at};id-{who};Hello" for who in "dls"],
        ["A-2", "VAT", "Wrong", at, "Lee", "id-l", "Sam", "Acme", *[""] * 4],
        ["A-3", "Chore", "Tidy", at, "Sam", "id-s", "Sam", "Acme", *[""] * 4],
    ]
    history = read(write(tmp_path / "t.csv", as_csv(rows)))
    assert [(m.author, m.author_name, m.role) for m in history.tickets[0].messages] == [
        ("id-d", "Dana", "customer"),
        ("id-d", "Dana", "customer"),
        ("id-l", "Lee", "customer"),
        ("id-s", "Sam", "agent"),
    ]
    assert "several organizations" in history.notes


@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    separator=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n"]),
    above=st.sampled_from([[], [["Ticket report"], []], [["Date", "1 May"], ["Status", "All"]]]),
    case=st.sampled_from([str, str.upper, str.lower, "{} ".format]),
    order=st.permutations(range(len(ROWS[0]))),
)
def test_how_it_was_saved_makes_no_difference(
    tmp_path_factory, encoding, separator, end, above, case, order
):
    folder = tmp_path_factory.mktemp("saved")
    header, first, second = ([row[index] for index in order] for row in ROWS)
    rows = [*above, map(case, header), first, [], second, [""] * len(header)]
    saved = as_csv(rows, delimiter=separator, lineterminator=end).encode(encoding)
    clean, messy = read(write(folder / "a", as_csv(ROWS))), read(write(folder / "b", saved))
    assert (messy.tickets, messy.owners, messy.problems) == (clean.tickets, clean.owners, [])


def test_a_workbook_reads_like_its_csv(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Tickets")
    sheet.append(ROWS[0])
    for id, *middle, created, fix in ROWS[1:]:
        sheet.append([float(id), *middle, datetime.fromisoformat(created), fix])
    book.save(tmp_path / "export.bin")
    clean = read(write(tmp_path / "t.csv", as_csv(ROWS)))
    assert read(tmp_path / "export.bin").tickets == clean.tickets


JIRA = [
    ["Summary", "Issue key", "Reporter", "Created", "Resolution", "Comment", "Comment", "Comment"],
    [
        *("Sync stops", "SD-7", "dana", "05/Mar/21 3:07 PM", "Fixed"),
        "05/Mar/21 4:00 PM;sam;Run {{sync}}; then wait",
        "06/Mar/21 9:00 AM;dana;Works",
        "",
    ],
]


def test_every_jira_comment_is_kept_and_hidden_unless_declared_public(tmp_path):
    path = write(tmp_path / "jira.csv", as_csv(JIRA))
    history = read(path)
    (ticket,) = history.tickets
    assert said(ticket) == [
        ("agent", "Run `sync`; then wait", "private"),
        ("customer", "Works", "private"),
    ]
    assert (ticket.id, ticket.resolution, ticket.messages[1].at.day) == (
        "SD-7",
        "Closed as Fixed",
        6,
    )
    assert "--public-comments" in history.notes
    assert not any(m.private for m in read(path, public_comments=True).tickets[0].messages)


def test_rows_of_messages_are_gathered_into_tickets(tmp_path):
    rows = (
        "conversation_id,message_body,message_type,message_created_at,message_author_type\n"
        "7,Restart it,comment,2024-01-01 10:05,admin\n"
        "8,Their bill is late,note,2024-01-02 10:00,admin\n"
        "7,It hangs,conversation,2024-01-01 10:00,user\n"
        "7,Known bug,note,2024-01-01 10:06,admin\n"
    )
    seven, eight = read(write(tmp_path / "t.csv", rows)).tickets
    assert (said(seven)[0], eight.audience.circle) == (("customer", "It hangs"), Circle.STAFF)
    assert said(seven)[1:] == [("agent", "Restart it"), ("agent", "Known bug", "private")]


def test_bad_rows_are_reported_by_line_and_the_rest_is_read(tmp_path):
    rows = (
        "id,subject,created\n"
        '1,"two\nlines",2024-01-01\n'
        "2,no date,\n"
        '3,"never closed,2024-01-01\n'
        "4,fine,2024-01-01\n"
        "5,a,stray,comma\n"
        "6,odd date,soon\n"
        "4,same id,2024-01-02\n"
    )
    history = read(write(tmp_path / "t.csv", rows), customer="acme")
    assert [ticket.id for ticket in history.tickets] == ["1", "4"]
    places = [problem.partition(":")[0] for problem in history.problems]
    assert places == [f"t.csv, line {line}" for line in (4, 5, 7, 8, 9)]


def test_day_and_month_order_comes_from_the_file_or_the_flag(tmp_path):
    rows = "subject,date\nA,01/02/2024\n"
    path = write(tmp_path / "t.csv", rows)
    with pytest.raises(InvalidInputError, match=r"line 2: '01/02/2024'.*--date-order"):
        read(path)
    assert read(path, date_order="mdy").tickets[0].created_at.month == 1
    assert read(write(path, rows + "B,31/01/2024\n")).tickets[0].created_at.month == 2


def test_unknown_columns_need_a_map(tmp_path):
    path = write(
        tmp_path / "t.csv", "Betreff;Eingang;Domain\nA;1.2.2024;acme.com\nB;1.2.2024;Gmail.com"
    )
    with pytest.raises(InvalidInputError, match=r'--map "created=COLUMN".*Betreff, Eingang'):
        read(path)
    columns = parse_map(["subject=Betreff", "Eingang=created", "customer=domain"])
    assert read(path, columns=columns).owners == ["acme.com", None]
    with pytest.raises(InvalidInputError, match="--map names 'Firma'"):
        read(path, columns=columns | {"Firma": "customer"})


def test_zendesks_count_of_replies_is_no_reply(tmp_path):
    rows = "Id,Subject,Created at,Organization,Solved at,Replies\n1,Help,2009-09-01 19:02,-,-,3\n"
    history = read(write(tmp_path / "t.csv", rows))
    assert (history.owners, history.tickets[0].messages) == ([None], ())


def test_columns_with_text_are_read_or_named(tmp_path):
    table = (
        "Resumen,Creada,Descripción,Vacía,Estado,\nNo entra,03/ene/26 9:15 AM,Da error,,Cerrada,x\n"
    )
    path, columns = write(tmp_path / "es.csv", table), {"Resumen": "subject", "Creada": "created"}
    assert "not read: Descripción, Estado, column 6." in read(path, columns=columns).notes

    history = read(path, columns=columns | {"Descripción": "description", "Estado": "status"})
    assert "not read: column 6." in history.notes
    assert (said(history.tickets[0]), bool(history.tickets[0].closure)) == (
        [("customer", "Da error")],
        True,
    )


def test_servicenow_names_its_subject_short_description(tmp_path):
    table = "number,short_description,opened_at\nINC1,VPN drops,2026-02-03 09:15:00\n"
    assert read(write(tmp_path / "now.csv", table)).tickets[0].subject == "VPN drops"


def test_a_repeated_column_is_read_or_named_and_the_type_is_the_kind(tmp_path):
    rows = [
        ["Company", "Date", "Type", "Description", "Description", "Solution", "SOLUTION"],
        ["Acme", "2025-03-02", "Refund", "It loops.", "Since Monday.", "Rotate", "Restart"],
    ]
    history = read(write(tmp_path / "t.csv", as_csv(rows)))
    (ticket,) = history.tickets
    assert (ticket.messages[0].text, ticket.kind) == ("It loops.\n\nSince Monday.", "billing")
    assert "not read: SOLUTION." in history.notes


def test_an_unknown_status_is_listed_and_a_resolution_or_closing_date_settles_it(tmp_path):
    table = """Subject,Created,Status,Resolution,Closed at
    SSO fails,2026-02-03,Løst,Rotate the certificate,
    Slow export,2026-02-03,Lukket,,2026-02-14
    No invoice,2026-02-03,Åpen,Unresolved,
    VPN drops,2026-02-03,Reopened,Restart it,
    """
    history = read(write(tmp_path / "t.csv", table))
    assert [bool(ticket.closure) for ticket in history.tickets] == [True, True, False, False]
    assert "not known: 'Løst', 'Lukket', 'Åpen'." in history.notes
