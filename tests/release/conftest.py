"""Each test module says which release it is about, with a fixture named `release`."""

import json
import lzma
import shutil
import sqlite3
from contextlib import closing
from copy import copy
from datetime import datetime

import pytest

from tests.release import workspace
from tests.release.shop import Shop
from tests.support.claude_replies import structured
from tests.support.slack_workspace import control_in
from tests.support.world import World


class Upgrade:
    """Today's bot, on the store and in the Slack workspace that the release left behind."""

    def __init__(self, release, world, folder, shop):
        self.world, self.folder, self.shop = world, folder, shop
        self._saved, self._is_opened = release.read("slack.json"), False
        self.old = workspace.load(world.slack, self._saved)
        self.queued = {kind for (kind,) in self.frozen_sql("SELECT kind FROM jobs")}
        self.used = set()  # the ids of the old buttons, menus and modals that the test has used
        surfaces = [*world.slack.posts, *world.slack.homes.values()]
        self._as_posted = {each: copy(each) for each in surfaces}

    def frozen_sql(self, statement, *parameters):
        assert not self._is_opened, "Only the release's own tables may be named."
        with closing(sqlite3.connect(self.folder / "casekeep.db")) as db, db:
            return db.execute(statement, parameters).fetchall()

    async def start(self, with_jobs=True):
        world, old, saved = self.world, self.old, self._saved
        world.staff = old.channels["support-staff"]
        world.clock.advance(
            seconds=(datetime.fromisoformat(saved["now"]) - world.clock()).total_seconds()
        )
        # Queued commands and clicks hold response URLs, and this Slack has another port.
        moved = "UPDATE jobs SET payload = replace(payload, ?, ?)"
        self.frozen_sql(moved, saved["url"], world.slack.url)
        if not with_jobs:
            self.frozen_sql("DELETE FROM jobs")
        self._is_opened = True
        world.claude.answers.default = "Today's answer."
        world.claude.extractions.default = structured(summary="Emails arrive twice")
        await world.start(
            casekeep_data_dir=self.folder,
            casekeep_mcp_config=self.shop.config,
            casekeep_staff=(old.sam.id, old.ada.id),
            casekeep_staff_channel=world.staff.id,
        )
        await world.settle()

    async def press(self, user, surface, label, after=""):
        """Presses the release's own button, even if today's bot has redrawn the surface since."""
        button = self._as_posted[surface].button(label, after=after)
        self.used.add(button.action_id)
        return (await self.world.click(user, surface, button)).text

    async def choose(self, user, surface, name, value, after=""):
        control = control_in(self._as_posted[surface], name, after=after)
        self.used.add(control.action_id)
        await self.world.slack.choose(user, surface, control, value)
        await self.world.settle()

    async def submit(self, modal, values):
        self.used.add(modal.view["callback_id"])
        await self.world.slack.submit(modal, values)
        await self.world.settle()

    def said(self, where):
        return "\n".join(self.world.replies(where))

    def said_to(self, user):
        private = [each.visible_text for each in self.world.slack.ephemerals(user)]
        return "\n".join([*private, self.said(self.world.slack.dm(user))])

    def cards(self, words):
        return [card for card in self.world.cards if words in card.visible_text]

    async def ticket(self, root, customer="acme"):
        tickets = await self.world.tickets(customer)
        return next(each for each in tickets if root.ts in {one.id for one in each.messages})

    async def remembered(self, customer):
        return json.dumps([each async for each in self.handle(customer).export()], default=str)

    def handle(self, customer):
        return self.world.memory.for_customer(customer)


@pytest.fixture
def store(release, tmp_path):
    shutil.unpack_archive(release.folder / "store.tar.xz", tmp_path / "data", filter="data")
    return tmp_path / "data"


@pytest.fixture
def backup(release, tmp_path):
    (tmp_path / "backup").write_bytes(lzma.decompress((release.folder / "backup.xz").read_bytes()))
    return tmp_path / "backup"


@pytest.fixture
async def upgrade(release, tmp_path, store):
    async with World.open(tmp_path / "unused") as world:
        await world.stop()
        upgrade = Upgrade(release, world, store, Shop(tmp_path))
        yield upgrade
        waiting = await world.command(upgrade.old.sam, world.staff, "/memory")
        assert "failed jobs: 0" in waiting.text
        assert [request.problem for request in world.claude.rejected] == []
