import pytest

from memory import Procedure
from memory.procedures.general_copy import Details, anonymized_copy

ACME = Details({"acme"}, {"Dana Scully", "Will Chen", "Mark"})


@pytest.mark.parametrize(
    "detail",
    [
        "Dana", "ACME", "acme_prod", "d.s@corp.example", "db.corp.example", "10.0.0.7", "web-03",
        "https://corp.example/a?b=1", "U024BE7LH", "cus_9s6XKzkNRiz8", "88213", "+44 20 7946 0958",
        "123e4567-e89b-12d3-a456-426614174000", "@sam", "DB01.CORP.ROADRUNNER.COM", "PRODSQL02",
        "WS-4821", "415-555-0134", "(415) 555-0134", "roadrunner-prod-exports", "Mark", "Will Chen",
    ],
)  # fmt: skip
def test_details_are_found_and_replaced(detail):
    text = f"Restart the sync for {detail} now."
    general = ACME.taken_from(text)
    assert ACME.are_in(text) and not ACME.are_in(general)
    assert general.startswith("Restart the sync for <") and general.endswith(" now.")
    assert detail not in general and general.count("<") == 1


@pytest.mark.parametrize(
    "step",
    [
        "On ERR_CONN-42 or HTTP 503, set retries to 5 in config.yaml and use UTF-8 with v2.4.1.",
        "Install Node.js, use utf-8 and sha-256 in us-east-1, and set server.timeout to 60.",
        "You will need to mark it as paid in the marketplace. Mark the kitchen order too.",
        "If the log shows LBL-207, print again. LBL-207 then clears.",
    ],
)
def test_what_makes_a_step_useful_is_kept(step):
    assert anonymized_copy(Procedure("P", "A fix", (step,)), [], ACME).steps == (step,)


def test_the_accounts_name_inside_a_word_stops_the_copy():
    assert anonymized_copy(Procedure("P", "A fix", ("Restart myacmeserver",)), [], ACME) is None


@pytest.mark.parametrize(
    ("asked", "trigger"),
    [
        (
            "Priya Raman can't approve payroll for Wayfair, she is on medical leave until May",
            "<name> can't approve payroll for <name>",
        ),
        ("Priya is off sick and can't approve payroll", "can't approve payroll"),
        (
            "Hi! We close a $48,000 deal today. Approvals are stuck, and the log shows PAY-31.",
            "Approvals are stuck, PAY-31",
        ),
        ("Workday fails with WD-40 for WS-4821", "Workday fails with WD-40 for <id>"),
    ],
)
def test_a_trigger_and_a_name_taken_from_it_hold_only_the_problem(asked, trigger):
    procedure = Procedure("P", asked, ("Add a delegate approver in Workday.",))
    copy = anonymized_copy(procedure, [asked], ACME)
    assert (copy.name, copy.triggers) == (trigger, (trigger,))
