import asyncio
from datetime import timedelta

from tests.support.memory_commands import casekeep, reported, store_history
from tests.support.world import World


def test_an_empty_store_says_what_to_do_and_imports_do_not_count():
    assert "casekeep replay PATH" in casekeep("report").stdout
    store_history()
    total = reported("report", "--weeks", 260)["total"]
    assert total["outcomes"]["confirmed"] == {"count": 0, "of": 0}
    assert total["resolution"]["all"]["median_seconds"] is None


def test_the_terminal_json_and_page_agree(tmp_path):
    async def play():
        async with World.open(tmp_path / "data") as world:
            root = await world.say(world.dana, world.acme, "Exports fail \x1b[2J[red] at night")
            await world.check(world.dana, root)
            await world.say(world.gus, world.globex, "Webhooks arrive twice")
            due = world.clock().date() - timedelta(days=2)
            await world.memory.for_customer("acme").promises.add("Send the credit note", due=due)

    asyncio.run(play())
    shown = casekeep("report").stdout
    assert "1 of 2 (50%)" in shown
    assert "[red] at night" in shown
    assert "\x1b" not in shown
    assert "Overdue promises (1)" in shown

    acme = reported("report", "--customer", "acme")
    assert acme["total"]["outcomes"]["confirmed"] == {"count": 1, "of": 1}
    assert len(acme["weeks"]) == 12
    assert acme["last_week"]["overdue_promises"][0]["text"] == "Send the credit note"
    assert "Webhooks" not in str(acme)
    casekeep("maintain")
    (row,) = reported("report", "--customer", "acme")["kinds"]
    assert row["kind"] == "problem"

    page = tmp_path / "report.html"
    casekeep("report", "--html", page)
    assert "1 of 2 (50%)" in page.read_text(encoding="utf-8")
    assert "Send the credit note" in page.read_text(encoding="utf-8")
    assert page.stat().st_mode & 0o077 == 0


def test_mistakes_are_explained(tmp_path):
    store_history()
    assert "Did you mean 'acme'" in casekeep("report", "--customer", "acmee", code=1).stderr
    assert "Cannot write" in casekeep("report", "--html", tmp_path / "no" / "r.html", code=1).stderr
    casekeep("report", "--weeks", 0, code=2)
