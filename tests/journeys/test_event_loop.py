"""Once the bot is listening, nothing blocks its event loop: no file, no lock, no import.

The story runs in a fresh interpreter, where no other test has done the lazy loading for it.
"""

import asyncio
import json
import os
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

from blockbuster import BlockBuster

from bot import logs
from tests.support.claude_replies import call, overloaded
from tests.support.world import SSO_AGAIN, World

ROOT = Path(__file__).parents[2]
OURS = ("bot/", "memory/", "prompts/", "tests/")
SCENERY = ("tests/", "bot/sandbox/")


def culprit(caller):
    for frame, line in traceback.walk_stack(caller):
        name = frame.f_code.co_filename.removeprefix(f"{ROOT}/")
        if name.endswith("asyncio/events.py"):
            break
        if name.startswith(OURS):
            return f"{name}:{line}"
    return "a library"


@contextmanager
def watching():
    """Records rather than raises, since a worker would catch the error and try again."""
    found, active = set(), True

    def record(what):
        if not (place := culprit(sys._getframe(2))).startswith(SCENERY):
            found.add(f"{what} at {place}")

    def on_import(event, arguments):
        if active and event == "import" and asyncio._get_running_loop():
            record(f"import {arguments[0]}")

    def recording(name, function):
        is_harmless = function.can_block_predicate

        def predicate(*args, **kwargs):
            if is_harmless(*args, **kwargs):
                return True
            stack = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())]
            excused = any(
                code.co_filename.endswith(file) and code.co_name in names
                for file, names in function.can_block_functions
                for code in stack
            )
            if not excused:
                record(name)
            return True

        return predicate

    buster = BlockBuster()
    # The one exception: asyncpg looks for a password file each time it opens a connection.
    buster.functions["os.stat"].can_block_in("asyncpg/connect_utils.py", "_parse_connect_arguments")
    for name, function in buster.functions.items():
        function.can_block_predicate = recording(name, function)
    sys.addaudithook(on_import)
    buster.activate()
    try:
        yield found
    finally:
        active = False
        buster.deactivate()


async def story(world):
    await world.solve(world.dana, world.acme, facts=[{"key": "idp", "value": "Okta"}])
    world.claude.answers.add(overloaded(), call("search_memory", query="SSO"), "See *last time*.")
    log = world.slack.add_file("sso.log", "ERROR certificate expired\n" * 2000)
    root = await world.say(world.dana, world.acme, SSO_AGAIN, files=[log])
    [answer] = world.slack.answers(root)
    await world.slack.edit(root, f"{SSO_AGAIN} in the EU")
    await world.click(world.sam, answer, "Why?")
    await world.click(world.dana, answer, "Get a person")
    await world.link(world.globex, "globex", "draft")
    await world.say(world.gus, world.globex, SSO_AGAIN)
    await world.click(world.sam, world.cards[-1], "Send")
    await world.say(world.dana, world.slack.dm(world.dana), SSO_AGAIN)
    await world.slack.link.refresh()
    await world.slack.until(lambda: world.slack.link.connections)
    await world.command(world.sam, world.acme, "/recall SSO")
    await world.command(world.sam, world.acme, "/memory waiting")
    await world.wait(days=4)
    await world.memory.erase("acme", requested_by="operator")


async def main(folder, database_url=None):
    logs.configure()
    async with World.open(Path(folder), database_url) as world:
        with watching() as found:
            await story(world)
        with watching() as control:
            asyncio.get_running_loop().call_soon(time.sleep, 0.001)
            asyncio.get_running_loop().call_soon(__import__, "wave")
            await asyncio.sleep(0.01)
    json.dump([sorted(found), sorted(control)], sys.stdout)


def test_nothing_blocks_the_loop_during_a_whole_story(tmp_path, database_url):
    command = [sys.executable, __file__, tmp_path / "data", *filter(None, [database_url])]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    found, control = json.loads(done.stdout)
    assert {"time.sleep at a library", "import wave at a library"} <= set(control)
    assert found == []


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
