"""A channel's mode. It has its own module so that `--help` imports nothing heavy."""

from enum import StrEnum


class Mode(StrEnum):
    AUTO = "auto"  # it answers every question
    DRAFT = "draft"  # it proposes answers to staff
    MENTION = "mention"  # it answers when mentioned, and then follows that thread
