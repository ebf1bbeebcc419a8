"""Has release 0.1.0 make the files in `0.1.0/`. They are never made by later code.

git worktree add ../release-0.1.0 4cd9860
PYTHONPATH=../release-0.1.0 python tests/release/make_0_1_0.py
"""

from shop import Shop
from story import Story, run

from tests.support.world import World


class FirstStory(Story):
    release = "0.1.0"

    def wake(self):
        bot = self.world.stage.bot
        bot.desk.queue.stirred.set()
        return bot.worker, bot.desk.queue


async def make_store(folder):
    async with World.open(folder / "data") as world:
        story = FirstStory(world)
        await world.start(casekeep_mcp_config=Shop(folder).config)
        await world.link(story.initech, "initech", "draft")
        await story.learn()
        await story.back_up()
        await story.erase_a_ticket()
        await story.leave_buttons()
        await story.leave_ticket_jobs()
        await story.leave_events()
        await story.freeze(folder / "data")


if __name__ == "__main__":
    run("4cd9860", make_store)
