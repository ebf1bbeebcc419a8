"""Messages, modals and the Home tab, as the JSON that the page draws."""

from bot.sandbox.company import Company
from bot.sandbox.markup_tree import mrkdwn, parse
from bot.sandbox.slack.controls import Control, controls
from bot.sandbox.slack.records import SLACKBOT, Modal, SlackMessage, SlackUser, SlackView
from bot.sandbox.slack.screen import Button, Json, buttons, texts
from bot.slack.ids import moment
from bot.slack.message_text import plain


class PageBlocks:
    """Describes what one person sees."""

    def __init__(self, company: Company, reader: SlackUser) -> None:
        slack = company.harness.slack
        self._staff = company.staff
        self._reader = reader
        self._names = {each.id: each.name for each in slack.users.values()}
        self._names |= {each.id: each.name for each in slack.channels.values()}

    def message(self, post: SlackMessage) -> Json:
        user = post.user
        if user.bot_id and post.blocks:
            blocks = [self._block(block, {}) for block in post.blocks]
        else:
            blocks = [{"type": "section", "nodes": mrkdwn(post.text, self._names), "elements": []}]
        return {
            "ts": post.ts,
            "at": moment(post.ts),
            "author": user.name,
            "part": self._part(user),
            "ephemeral": post.only_for is not None,
            "edited": bool(post.edited_ts and not user.bot_id and not post.deleted),
            "typed": plain(post.text, self._names) if user is self._reader else None,
            "blocks": blocks,
            "reactions": {name: len(users) for name, users in post.reactions.items()},
        }

    def home(self, shown: SlackView) -> Json:
        return {"id": shown.id, "blocks": [self._block(block, {}) for block in shown.blocks]}

    def modal(self, shown: Modal) -> Json:
        return {
            "id": shown.id,
            "title": shown.title,
            "submit": shown.view.get("submit", {}).get("text"),
            "close": shown.view.get("close", {}).get("text", "Cancel"),
            "blocks": [self._block(block, shown.errors) for block in shown.blocks],
        }

    def _part(self, user: SlackUser) -> str:
        if user is SLACKBOT:
            return "slack"
        return "bot" if user.bot_id else "engineer" if user in self._staff else "customer"

    def _block(self, block: Json, errors: dict[str, str]) -> Json:
        error = errors.get(block["block_id"])
        return {
            "type": block["type"],
            "nodes": [node for text in texts([block]) for node in parse(text, self._names)],
            "elements": [
                *map(_button, buttons([block])),
                *(self._control(control) | {"error": error} for control in controls([block])),
            ],
        }

    def _control(self, control: Control) -> Json:
        people = {user.name: user.id for user in self._staff}
        options = people if control.type == "users_select" else control.options
        return {
            "type": control.type,
            "label": control.label,
            "placeholder": control.element.get("placeholder", {}).get("text"),
            "block": control.block_id,
            "action": control.action_id,
            "value": control.initial,
            "options": list(options.items()),
            "multiline": control.element.get("multiline"),
            "required": control.is_required and not control.sends_action,
            "sends": control.sends_action,
        }


def _button(button: Button) -> Json:
    confirm = button.element.get("confirm")
    return {
        "type": "button",
        "label": button.label,
        "action": button.action_id,
        "value": button.value,
        "style": button.element.get("style"),
        "url": button.element.get("url"),
        "question": confirm and confirm["text"]["text"],
    }
