"""The Slack app manifest: every scope and event that the code uses, and no other."""

from typing import Any
from urllib.parse import urlsplit

from memory import InvalidInputError

EVENTS_PATH = "/slack/events"
SCOPES = {
    "channels:history": "Read messages in the public channels that the bot was invited to",
    "channels:read": "Learn which guests and organizations can read a public channel",
    "chat:write": "Post answers, drafts and hand-offs, and show the working status",
    "commands": "The three slash commands",
    "files:read": "Read screenshots, PDFs and logs that people share in a thread",
    "groups:history": "Read messages in the private channels that the bot was invited to",
    "groups:read": "Learn which guests and organizations can read a private channel",
    "im:history": "Read DMs with the bot",
    "im:read": "List the bot's DMs, to find a first DM that it missed and to send no alert twice",
    "reactions:read": "See the check mark that resolves a thread",
    "usergroups:read": "List the members of a user group named in `CASEKEEP_STAFF`",
    "users:read": "Tell customers, guests, members and admins apart, and get their names",
}
EVENTS = (
    "app_home_opened",
    "channel_id_changed",
    "channel_shared",
    "channel_unshared",
    "file_deleted",
    "member_joined_channel",
    "member_left_channel",
    "message.channels",
    "message.groups",
    "message.im",
    "reaction_added",
    "reaction_removed",
)
_COMMANDS = (
    ("Show what is remembered", "[customer] [words]"),
    ("Erase something that is remembered", "<id, words or all>"),
    ("Link a channel, pause the bot, see what is waiting", "help"),
)


def manifest(commands: tuple[str, ...], url: str | None) -> dict[str, Any]:
    """For Socket Mode, or for HTTP if `url` is given."""
    url = url and _events_url(url)
    request_url = {"request_url": url} if url else {}
    return {
        "display_information": {
            "name": "Casekeep",
            "description": "A support bot that remembers each customer",
        },
        "features": {
            "bot_user": {"display_name": "casekeep", "always_online": True},
            "app_home": {
                "home_tab_enabled": True,
                "messages_tab_enabled": True,
                "messages_tab_read_only_enabled": False,
            },
            "slash_commands": [
                {"command": name, "description": does, "usage_hint": hint, "should_escape": True}
                | ({"url": url} if url else {})
                for name, (does, hint) in zip(commands, _COMMANDS, strict=True)
            ],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": list(EVENTS), **request_url},
            "interactivity": {"is_enabled": True, **request_url},
            "socket_mode_enabled": url is None,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }


def _events_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("https", "http") or not parts.netloc:
        raise InvalidInputError(f"{url!r} is not a URL. Give one like https://bot.example.com.")
    return url if parts.path.strip("/") else url.rstrip("/") + EVENTS_PATH
