import re
from datetime import timedelta

import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook.async_client import AsyncWebhookClient

from memory import InvalidInputError, NotFoundError


def plain(text):
    return {"type": "plain_text", "text": text}


SEND = {"type": "button", "text": plain("Send"), "action_id": "send", "value": "7"}
RATE = {
    "type": "feedback_buttons",
    "action_id": "rate",
    "positive_button": {"text": plain("Good"), "value": "up"},
    "negative_button": {"text": plain("Bad"), "value": "down"},
}
BLOCKS = [{"type": "actions", "elements": [SEND]}, {"type": "context_actions", "elements": [RATE]}]
FIELD = {"type": "plain_text_input", "action_id": "text", "initial_value": "old"}
VIEW = {
    "type": "modal",
    "callback_id": "edit",
    "title": plain("Edit"),
    "submit": plain("Send"),
    "blocks": [{"type": "input", "block_id": "answer", "label": plain("Answer"), "element": FIELD}],
}


@pytest.fixture
async def draft(slack, client, channel):
    await client.chat_postMessage(channel=channel.id, text="Draft", blocks=BLOCKS)
    return slack.posts[-1]


@pytest.fixture
def payloads(bolt):
    payloads = []

    async def keep(ack, body):
        payloads.append(body)
        await ack()

    bolt.app.action(re.compile(""))(keep)
    return payloads


async def test_a_command_is_answered_by_its_ack_and_its_url(slack, bolt, channel, sam, dana):
    @bolt.app.command("/recall")
    async def recall(ack, respond, command):
        await ack("Looking")
        await respond(f"Found {command['text']}")

    command = await slack.command(sam, channel, f"/recall {dana.mention}")
    await slack.until(lambda: len(command.messages) == 2)

    texts = {message.text for message in slack.ephemerals(sam)}
    assert texts == {"Looking", f"Found <@{dana.id}|dana>"}
    assert slack.messages(channel) == slack.ephemerals(dana) == []


async def test_external_users_cannot_run_commands(slack, channel, dana):
    with pytest.raises(InvalidInputError, match="another organization"):
        await slack.command(dana, channel, "/recall")


async def test_a_command_with_no_bot_is_not_acked(slack, channel, sam):
    assert not (await slack.command(sam, channel, "/recall")).acked


async def test_buttons_are_found_by_label_or_action_id(slack, payloads, draft, dana):
    assert draft.labels == ["Send", "Good", "Bad"]
    await slack.click(dana, draft, "send")
    await slack.click(dana, draft, "Bad")

    assert [payload["actions"][0]["value"] for payload in payloads] == ["7", "down"]
    assert payloads[0]["user"]["team_id"] == dana.team_id
    assert payloads[0]["container"]["message_ts"] == draft.ts
    with pytest.raises(NotFoundError, match="Send"):
        await slack.click(dana, draft, "Discard")


async def test_a_response_url_replaces_the_message_and_runs_out(slack, payloads, draft, sam, clock):
    stale = draft.button("Send")
    await slack.click(sam, draft, stale)
    hook = AsyncWebhookClient(payloads[0]["response_url"])
    statuses = [(await hook.send(text=f"Sent {n}")).status_code for n in range(6)]
    assert statuses == [200] * 5 + [404]
    assert (draft.visible_text, draft.labels) == ("Sent 4", [])

    await slack.click(sam, draft, stale)
    hook = AsyncWebhookClient(payloads[1]["response_url"])
    await hook.send(text="Already sent", replace_original=False)
    assert [message.text for message in slack.ephemerals(sam)] == ["Already sent"]
    clock.now += timedelta(minutes=31)
    assert "expired_url" in (await hook.send(text="Late")).body


async def test_only_its_reader_clicks_an_ephemeral(slack, client, payloads, channel, sam, dana):
    slack.join(sam, channel)
    await client.chat_postEphemeral(channel=channel.id, user=sam.id, text="Sure?", blocks=BLOCKS)
    [message] = slack.ephemerals(sam)
    with pytest.raises(InvalidInputError):
        await slack.click(dana, message, "Send")

    await slack.click(sam, message, "Send")
    assert "message" not in payloads[0]
    await AsyncWebhookClient(payloads[0]["response_url"]).send(delete_original=True)
    assert slack.ephemerals(sam) == []


async def test_a_modal_opens_updates_and_submits(slack, bolt, client, payloads, draft, dana):
    submitted = []

    @bolt.app.view("edit")
    async def edit(ack, view):
        submitted.append(view["state"]["values"]["answer"]["text"]["value"])
        if submitted[-1] == "old":
            await ack(response_action="errors", errors={"answer": "Change it"})
        else:
            await ack()

    await slack.click(dana, draft, "Send")
    opened = await client.views_open(trigger_id=payloads[0]["trigger_id"], view=VIEW)
    await client.views_update(view_id=opened["view"]["id"], view=VIEW | {"title": plain("Reply")})
    [modal] = slack.modals(dana)
    assert (modal.title, modal.fields) == ("Reply", {"Answer": "old"})

    await slack.submit(modal)
    assert modal.errors == {"answer": "Change it"}
    await slack.submit(modal, "new")
    assert (submitted, slack.modals(dana)) == (["old", "new"], [])


async def test_a_trigger_is_good_once_and_briefly(slack, client, payloads, draft, sam, clock):
    await slack.click(sam, draft, "Send")
    await slack.click(sam, draft, "Send")
    first, second = (payload["trigger_id"] for payload in payloads)
    for flaw in ({"title": plain("x" * 25)}, {"blocks": [{"type": "markdown", "text": "a"}]}):
        with pytest.raises(SlackApiError, match="invalid_arguments"):
            await client.views_open(trigger_id=first, view=VIEW | flaw)
    await client.views_open(trigger_id=first, view=VIEW)
    with pytest.raises(SlackApiError, match="exchanged_trigger_id"):
        await client.views_open(trigger_id=first, view=VIEW)
    clock.now += timedelta(minutes=1)
    with pytest.raises(SlackApiError, match="expired_trigger_id"):
        await client.views_open(trigger_id=second, view=VIEW)


def option(text):
    return {"text": plain(text), "value": text.lower()}


def row(customer):
    menus = [
        SEND | {"value": customer},
        {"type": "users_select", "action_id": "assign", "placeholder": plain("Assign")},
        {"type": "static_select", "action_id": "snooze", "options": [option("Hour")]},
    ]
    return [{"type": "section", "text": plain(customer)}, {"type": "actions", "elements": menus}]


SEARCH = {"type": "input", "block_id": "search", "label": plain("Search"), "element": FIELD}
HOME = {
    "type": "home",
    "blocks": [SEARCH | {"dispatch_action": True}, *row("Acme"), *row("Globex")],
}


async def test_home_sends_actions_with_no_channel(slack, bolt, client, payloads, sam):
    await slack.open_home(sam)
    await client.views_publish(user_id=sam.id, view=HOME)
    await slack.open_home(sam)
    home = slack.home(sam)
    assert [(event["tab"], "view" in event) for event in bolt.events] == [
        ("home", False),
        ("home", True),
    ]
    assert home.visible_text == "Search\nAcme\nGlobex"

    await slack.click(sam, home, home.button("Send", after="Globex"))
    for name, value in {"Assign": sam.id, "snooze": "Hour"}.items():
        await slack.choose(sam, home, name, value)
    await slack.choose(sam, home, "Search", "SAML")

    clicked, assigned, snoozed, searched = (each["actions"][0] for each in payloads)
    assert (clicked["value"], assigned["selected_user"]) == ("Globex", sam.id)
    assert (snoozed["selected_option"], searched["value"]) == (option("Hour"), "SAML")
    assert payloads[-1]["view"]["state"]["values"]["search"]["text"]["value"] == "SAML"
    assert payloads[0]["container"] == {"type": "view", "view_id": home.id}
    assert not payloads[0].keys() & {"channel", "message", "response_url"}

    await client.views_open(trigger_id=payloads[0]["trigger_id"], view=VIEW)
    await client.views_update(view_id=home.id, view=HOME | {"blocks": row("Initech")})
    assert (len(slack.modals(sam)), home.visible_text) == (1, "Initech")


async def test_a_home_that_slack_would_refuse_is_refused(slack, client, sam):
    crowded = {"type": "overflow", "options": [option(str(n)) for n in range(6)]}
    await client.views_publish(user_id=sam.id, view=HOME)
    for error, arguments in [
        ("hash_conflict", {"view": HOME, "hash": "1.0"}),
        ("no more than 100", {"view": HOME | {"blocks": [{"type": "divider"}] * 101}}),
        ("view_too_large", {"view": HOME | {"blocks": row("x" * 3000)[:1] * 90}}),
        (
            "1 to 5 options",
            {"view": HOME | {"blocks": [{"type": "actions", "elements": [crowded]}]}},
        ),
        ("input block", {"view": HOME | {"blocks": [{"type": "actions", "elements": [FIELD]}]}}),
        ("type must be home", {"view": VIEW}),
    ]:
        with pytest.raises(SlackApiError, match=error):
            await client.views_publish(user_id=sam.id, **arguments)
    slack.access.home_tab_enabled = False
    with pytest.raises(SlackApiError, match="not_enabled"):
        await client.views_publish(user_id=sam.id, view=HOME)


async def test_a_reaction_can_be_taken_back(slack, bolt, channel, dana):
    message = await slack.post(dana, channel, "Fixed")
    await slack.react(dana, message)
    await slack.unreact(dana, message)
    assert [event["type"] for event in bolt.events[1:]] == ["reaction_added", "reaction_removed"]
    assert (bolt.events[-1]["item"]["ts"], message.reactions) == (message.ts, {})
