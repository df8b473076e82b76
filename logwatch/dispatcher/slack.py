"""A webhook's body as a Slack message. Log text goes only where Slack reads no markup, so it cannot ping or link."""

from msgspec import json

from logwatch.model.decision import Decision
from logwatch.model.health import NodeEvent
from logwatch.text import printable

MAX_CHARS = 3000
"""Slack's limit for the text of one section."""


def slack_message(body: str) -> dict[str, object]:
    event = json.decode(body, type=Decision) if "trial" in json.decode(body) else json.decode(body, type=NodeEvent)
    text = {"type": "plain_text", "text": printable(event.summary)[:MAX_CHARS], "emoji": False}
    return {"text": f"logwatch: {event.action.replace('_', ' ')}", "blocks": [{"type": "section", "text": text}]}
