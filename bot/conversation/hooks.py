"""The questions that the core puts to the features. Each is answered by all that care."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.agent.turn import Turn
from bot.conversation.cases import Case
from bot.runtime.cards import Card
from bot.runtime.customers import Subject
from bot.runtime.feature import Hook
from bot.runtime.listings import HomePlace, Listing
from bot.slack.blocks import Block, Content
from bot.slack.people import Person
from bot.text.notices import Notices
from memory import Customer, Item, ItemKind, Message, Ticket
from memory.sql import CustomerWrite

# Keys of the sources that this customer must not be given.
withheld_sources = Hook[[Case], frozenset[str]]()


# A turn is being saved, in this transaction.
turn_saved = Hook[[AsyncConnection, Case, Turn], None]()

# More blocks for the end of an answer, in the customer's language.
under_answer = Hook[[Case, Notices], list[Block]]()

# A condition on `threads` under which we still owe something, so that a quiet one stays open.
still_owed = Hook[[], ColumnElement[bool]]()

# A resolved ticket is about to be learned from.
before_learning = Hook[[Case], None]()

# The ticket with this key has been learned from.
learned = Hook[[str], None]()

# Staff have corrected the records with these keys, of this customer's or else of the team's.
corrected = Hook[[ItemKind, Sequence[str], Customer | None], Card]()

# Staff have edited a draft, in this transaction: the draft, and what is sent in its place.
draft_edited = Hook[[CustomerWrite, Case, Message, Message], None]()

# Rules that staff have given the answering model.
house_rules = Hook[[], list[str]]()

# More for the cards of an open ticket.
on_open_card = Hook[[Case, Ticket], Content]()

# The end of a resolved ticket's main card.
resolved_card = Hook[[Case], Content]()

# Buttons with which staff can correct a source that misled a customer.
source_corrections = Hook[[Item], list[Block]]()

# What staff are also shown, after all that is remembered about a customer.
after_recall = Hook[[Subject], list[Content]]()

# How many of each thing wait for staff, by its name in the plural.
waiting_counts = Hook[[], dict[str, int]]()

# A part of staff's Home: lists, or blocks for the top of the overview.
home_parts = Hook[[Person, HomePlace], list[Listing | Content]]()
