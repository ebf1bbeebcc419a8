"""Runs inside the checkout that is being measured, so it uses only names that every one has.

python -P probe.py casekeep ARGUMENTS        the command line
python -P probe.py trace FILE ARGUMENTS      the same, noting each SQL statement in FILE
python -P probe.py files FILE ARGUMENTS      the same, noting the file of each function that runs
python -P probe.py fill FOLDER TICKETS IDS   gives each customer a history
python -P probe.py recall FOLDER             times a recall just after a write
python -P probe.py week FOLDER               plays the scripted week
"""

import sys
from contextlib import suppress


def casekeep(*arguments: str) -> None:
    from bot.cli.main import main

    with suppress(ImportError):  # the bot is what is measured here, and not Slack's rate limits
        from bot.slack.pacing import TIERS

        TIERS.clear()
    sys.argv = ["casekeep", *arguments]
    main()


def trace(file: str, *arguments: str) -> None:
    from pathlib import Path

    from sqlalchemy import Engine, event

    with Path(file).open("w", buffering=1) as lines:

        @event.listens_for(Engine, "before_cursor_execute", named=True)
        def note(statement: str, **_: object) -> None:
            print(*statement.split(), file=lines)

        casekeep(*arguments)


def files(file: str, *arguments: str) -> None:
    """Deleting the file starts the list afresh."""
    import threading
    from pathlib import Path

    import bot

    root, listing, noted = str(Path(bot.__file__).parents[1]), Path(file), set()
    ours = (f"{root}/bot/", f"{root}/memory/")

    def note(frame, event: str, _: object) -> None:
        if event == "call" and (name := frame.f_code.co_filename).startswith(ours):
            if not listing.exists():
                noted.clear()
            if name not in noted:
                noted.add(name)
                with listing.open("a") as lines:
                    print(name.removeprefix(root), file=lines)

    threading.setprofile(note)
    sys.setprofile(note)
    casekeep(*arguments)


async def fill(folder: str, tickets: str, *customers: str) -> None:
    from benchmarks.speed.history import QuickVectors
    from memory import MemoryManager

    vectors = await QuickVectors.load()
    async with MemoryManager.open(folder) as memory:
        for customer in customers:
            await vectors.fill(memory, customer, int(tickets))


async def recall(folder: str) -> None:
    from pathlib import Path

    from benchmarks.speed import history, recalling

    vectors = await history.QuickVectors.load()
    _, after_a_write, *_ = await recalling.measure(Path(folder), vectors, 1, recalling.TICKETS)
    print(after_a_write.result)


async def week(folder: str) -> None:
    from pathlib import Path

    from benchmarks.speed.week_player import play

    await play(Path(folder))


if __name__ == "__main__":
    if coroutine := globals()[sys.argv[1]](*sys.argv[2:]):
        import asyncio

        asyncio.run(coroutine)
