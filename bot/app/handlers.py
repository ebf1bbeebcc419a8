"""Builds the handler of each kind of job, giving each only the parts that it uses."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from bot.agent.mcp.servers import McpServers
from bot.agent.turn import Responder
from bot.conversation import job_types
from bot.conversation.approved_actions import ApprovedActions
from bot.conversation.cases import Cases
from bot.conversation.composer import Composer
from bot.conversation.draft_cards import DraftCards
from bot.conversation.erasure import mark_cards_and_homes_stale
from bot.conversation.failed_jobs import FailedJobs
from bot.conversation.handoff import HandOffs
from bot.conversation.incident_detector import IncidentDetector
from bot.conversation.incident_posts import IncidentPosts
from bot.conversation.incident_replies import IncidentReplies
from bot.conversation.procedure_cards import ProcedureCards
from bot.conversation.promise_reader import PromiseReader
from bot.conversation.promise_reminders import PromiseReminders
from bot.conversation.resolution import Resolution
from bot.conversation.routines import Routines
from bot.conversation.thread_poster import ThreadPoster
from bot.conversation.ticket_cards import TicketCards
from bot.conversation.ticket_splitter import TicketSplitter
from bot.conversation.transitions import Transitions
from bot.conversation.turn_builder import TurnBuilder
from bot.importing.sync.syncer import SyncRoutine
from bot.intake.changes import ChangeIntake
from bot.intake.messages import MessageIntake
from bot.intake.new_ticket import TicketStarter
from bot.intake.parse_message import MessageParser
from bot.intake.router import Router
from bot.jobs.job import Job
from bot.jobs.queue import Queue
from bot.jobs.worker import Handler, Worker
from bot.settings import Settings
from bot.slack import events as slack_events
from bot.slack.api import Slack
from bot.slack.catch_up import HistoryReader
from bot.slack.nearby_posts import NearbyPosts
from bot.slack.outbox import Outbox
from bot.slack.people import People
from bot.slack.rooms import ChannelInfo
from bot.slack.staff_notifier import StaffNotifier
from bot.slack.transport import Inbox
from bot.staff.buttons.drafts import DraftButtons
from bot.staff.buttons.incidents import IncidentButtons
from bot.staff.buttons.lessons import LessonButtons
from bot.staff.buttons.links import LinkOffers
from bot.staff.buttons.owners import OwnerButtons
from bot.staff.buttons.reviews import ReviewButtons
from bot.staff.buttons.tickets import TicketButtons
from bot.staff.commands.ask import Advise, AskCommand
from bot.staff.commands.backlog import Backlog
from bot.staff.commands.channels import ChannelCommands
from bot.staff.commands.forget import ForgetCommand
from bot.staff.commands.memory import MemoryCommand
from bot.staff.commands.promises import PromisesCommand
from bot.staff.commands.recall import RecallCommand
from bot.staff.commands.remember import RememberCommand
from bot.staff.commands.search import SearchCommand
from bot.staff.commands.stats import StatsCommand
from bot.staff.customer_lookup import CustomerLookup
from bot.staff.dispatcher import Dispatcher
from bot.staff.home.publisher import HomePublisher
from bot.staff.home.staff_home import StaffHome
from bot.staff.home.visitor_home import VisitorHome
from bot.store.channels import Channels
from memory import Extractor, MemoryManager

Handlers = dict[type[Job], Handler]


@dataclass(frozen=True, slots=True)
class ModelAccess:
    """How the bot answers and summarizes: with Claude, or without."""

    responder: Responder
    extractor_for: Callable[[str], Extractor | None]  # by the key of the ticket that pays
    advise: Advise | None = None


class Wiring:
    """The parts that several handlers share. No handler is given this object."""

    def __init__(
        self, settings: Settings, memory: MemoryManager, slack: Slack, queue: Queue
    ) -> None:
        self.settings, self.memory, self.slack, self.queue = settings, memory, slack, queue
        self.channels = Channels(memory.database)
        self.cases = Cases(memory, slack)
        self.transitions = Transitions(queue)
        self.inbox = Inbox(queue, slack)
        self.outbox = Outbox(slack)
        self.people = People(slack, settings.casekeep_staff, memory.clock)
        self.channel_info = ChannelInfo(slack, self.channels, memory.clock)
        self.history = HistoryReader(slack, self.inbox, queue, self.channels)
        self.staff = StaffNotifier(
            settings.casekeep_staff_channel,
            self.outbox,
            self.people,
            self.channel_info,
            memory.database,
        )
        self.has_staff_channel = settings.casekeep_staff_channel is not None
        self.procedure_cards = ProcedureCards(memory, queue, self.staff)
        self.promise_reminders = PromiseReminders(memory, queue, self.staff, self.people)
        self.cards = TicketCards(self.cases, queue, self.staff, self.promise_reminders)
        self.routines = Routines(
            memory,
            queue,
            self.transitions,
            [
                self.procedure_cards.queue_due,
                self.promise_reminders.queue_due,
                partial(mark_cards_and_homes_stale, memory),
                self.cards.queue_stale,
            ],
            timedelta(hours=settings.casekeep_idle_hours),
            settings.casekeep_retention_days,
        )

    def worker(self, model: ModelAccess, servers: McpServers) -> Worker:
        handlers = (
            self._intake() | self._requests(model) | self._tickets(model, servers) | self._upkeep()
        )
        failed = FailedJobs(self.transitions, self.queue, self.slack, self.has_staff_channel)
        return Worker(self.queue, handlers, failed.report)

    def _intake(self) -> Handlers:
        memory, queue, cases, transitions = self.memory, self.queue, self.cases, self.transitions
        parser = MessageParser(self.people, self.slack.user_id)
        burst = timedelta(seconds=self.settings.casekeep_burst_seconds)
        messages = MessageIntake(
            memory,
            queue,
            cases,
            transitions,
            self.channel_info,
            parser,
            Router(memory, burst),
            TicketStarter(memory, self.slack, parser),
            self.staff.channel_id,
        )
        changes = ChangeIntake(
            queue,
            cases,
            transitions,
            self.channels,
            self.channel_info,
            self.people,
            parser,
        )
        return {
            slack_events.Posted: messages.take_post,
            slack_events.Edited: changes.take_edit,
            slack_events.Deleted: changes.take_deletion,
            slack_events.Checked: changes.take_check_mark,
            slack_events.Unchecked: changes.take_check_removal,
            slack_events.SharingChanged: changes.take_sharing,
            slack_events.Renumbered: changes.take_new_id,
        }

    def _requests(self, model: ModelAccess) -> Handlers:
        memory, queue, cases, transitions = self.memory, self.queue, self.cases, self.transitions
        names, lookup = self.settings.casekeep_commands, CustomerLookup(memory)
        search = SearchCommand(memory)
        recall = RecallCommand(lookup, cases, memory.database, search, self.staff.channel_id)
        ask = AskCommand(lookup, cases, memory, model.advise, self.settings.casekeep_daily_spend)
        incidents = IncidentButtons(cases, queue, transitions)
        offers = LinkOffers(memory, self.channel_info, self.staff, self.settings)
        forget = ForgetCommand(lookup, memory, queue)
        tickets = TicketButtons(cases, transitions, queue)
        drafts = DraftButtons(cases, transitions, memory.database, memory.clock)
        reviews = ReviewButtons(cases, memory, queue, self.outbox)
        promises = PromisesCommand(lookup, memory, queue)
        home = self._home()
        subcommands = {
            **ChannelCommands(memory, self.channels, self.settings).subcommands,
            "ask": ask.run,
            "search": search.run,
            "procedures": reviews.list_procedures,
            "promises": promises.run,
            "remember": RememberCommand(lookup, memory, self.people).run,
            "stats": StatsCommand(lookup, memory).run,
        }
        commands = {
            "recall": recall.run,
            "forget": forget.run,
            "memory": MemoryCommand(names, subcommands, recall, Backlog(cases, queue)).run,
            "resolve": tickets.resolve_here,
            "ask": ask.under_card,
        }
        clicks = recall.clicks | forget.clicks | tickets.clicks | drafts.clicks | reviews.clicks
        clicks |= promises.clicks | home.clicks | LessonButtons(cases, queue).clicks
        clicks |= OwnerButtons(cases, transitions, self.people, queue).clicks
        clicks |= search.clicks | incidents.clicks | offers.clicks
        dispatcher = Dispatcher(
            names, commands, clicks, self.people, self.channel_info, self.outbox, home
        )
        return {
            slack_events.Command: dispatcher.take_command,
            slack_events.Click: dispatcher.take_click,
            slack_events.ShowHome: home.show,
            slack_events.Joined: offers.offer,
        }

    def _home(self) -> HomePublisher:
        card_url = partial(self.slack.link, self.settings.casekeep_staff_channel or "")
        return HomePublisher(
            StaffHome(self.memory, card_url),
            VisitorHome(self.memory, self.settings.casekeep_commands),
            self.people,
            self.channel_info,
            self.outbox,
            self.queue,
        )

    def _tickets(self, model: ModelAccess, servers: McpServers) -> Handlers:
        queue, cases, transitions, staff = self.queue, self.cases, self.transitions, self.staff
        daily_spend = self.settings.casekeep_daily_spend
        nearby = NearbyPosts(self.slack, self.people, self.memory)
        composer = Composer(
            cases,
            transitions,
            queue,
            self.outbox,
            TurnBuilder(self.memory, nearby, model.extractor_for, self.slack.user_id),
            model.responder,
            TicketSplitter(transitions, self.slack),
            IncidentReplies(self.memory),
            None if self.settings.quoting else daily_spend,
        )
        poster = ThreadPoster(cases, transitions, queue, self.outbox, self.people, self.history)
        drafts = DraftCards(cases, transitions, queue, staff)
        actions = ApprovedActions(cases, transitions, queue, staff, servers)
        hand_offs = HandOffs(cases, poster, staff, self.people, queue.clock)
        incidents = IncidentPosts(cases, poster, staff)
        resolution = Resolution(
            cases, queue, poster, self.procedure_cards, model.extractor_for, daily_spend
        )
        return {
            job_types.Compose: composer.compose,
            job_types.Deliver: poster.deliver,
            job_types.OfferDraft: drafts.offer,
            job_types.WithdrawDraft: self.cards.withdraw_draft,
            job_types.AskApproval: actions.ask,
            job_types.RunApproved: actions.run,
            job_types.AnnounceHandOff: hand_offs.announce,
            job_types.PostHandOffCard: hand_offs.post_card,
            job_types.RefreshCards: self.cards.refresh,
            job_types.ReportRating: self.cards.report_rating,
            job_types.ReadPromises: PromiseReader(cases, model.extractor_for, daily_spend).read,
            job_types.Forward: hand_offs.forward,
            job_types.Remind: hand_offs.remind,
            job_types.AskForRating: resolution.ask_for_rating,
            job_types.SaveResolution: resolution.save,
            job_types.Learn: resolution.learn,
            job_types.DetectIncidents: IncidentDetector(self.memory, queue).detect,
            job_types.DrawIncident: incidents.draw,
            job_types.PostUpdate: incidents.post_update,
        }

    def _upkeep(self) -> Handlers:
        return {
            job_types.Notify: self.staff.notify,
            job_types.Propose: self.procedure_cards.post,
            job_types.RemindOfPromise: self.promise_reminders.remind,
            job_types.RefreshStaleCards: self.cards.refresh_stale,
            job_types.CatchUp: self.history.catch_up,
            job_types.FinishErasures: self.routines.finish_erasures,
            job_types.Sweep: self.routines.sweep,
            job_types.Reindex: self.routines.reindex,
            job_types.Maintain: self.routines.maintain,
            job_types.Sync: SyncRoutine(self.settings, self.memory, self.queue).run,
        }
