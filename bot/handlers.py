"""Which function does each kind of job."""

from collections.abc import Awaitable, Callable
from typing import Any

from bot.conversation import (
    answering,
    approving,
    delivery,
    drafting,
    handing_off,
    jobs,
    proposing,
    resolving,
    staffing,
    upkeep,
)
from bot.desk import Desk
from bot.jobs.claim import Claim
from bot.jobs.job import Job
from bot.slack import catching_up, changes, events, intake, requests

HANDLERS: dict[type[Job], Callable[[Desk, Any, Claim], Awaitable[None]]] = {
    # What people did in Slack.
    events.Posted: intake.take_post,
    events.Edited: changes.take_edit,
    events.Deleted: changes.take_deletion,
    events.Checked: changes.take_check_mark,
    events.SharingChanged: changes.take_sharing,
    events.Renumbered: changes.take_new_id,
    events.Command: requests.take_command,
    events.Click: requests.take_click,
    # Answering.
    jobs.Compose: answering.compose,
    jobs.Deliver: delivery.deliver,
    jobs.OfferDraft: drafting.offer,
    jobs.WithdrawDraft: drafting.withdraw,
    jobs.AskApproval: approving.ask,
    jobs.RunApproved: approving.run,
    # Getting a person.
    jobs.AnnounceHandOff: handing_off.announce,
    jobs.BriefStaff: handing_off.brief_staff,
    jobs.Forward: handing_off.forward,
    jobs.Remind: handing_off.remind,
    jobs.Tell: staffing.tell,
    # Resolving.
    jobs.AskForRating: resolving.ask_for_rating,
    jobs.Record: resolving.record,
    jobs.Learn: resolving.learn,
    jobs.Propose: proposing.propose,
    # Upkeep.
    jobs.CatchUp: catching_up.catch_up,
    jobs.FinishErasures: upkeep.finish_erasures,
    jobs.Sweep: upkeep.sweep,
    jobs.Reindex: upkeep.reindex,
    jobs.Maintain: upkeep.maintain,
}
