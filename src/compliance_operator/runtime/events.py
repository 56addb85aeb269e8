"""Kubernetes Events about cluster-scoped objects, which `kubectl describe` looks for in `default`."""

import hashlib
from dataclasses import dataclass
from datetime import datetime

import structlog

from compliance_operator.runtime.client import Client
from compliance_operator.runtime.resources import EVENTS, Json
from compliance_operator.runtime.transport import ApiError

log = structlog.get_logger()


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    warning: bool = False


async def record(client: Client, subject: Json, event: Event, now: datetime) -> None:
    """An Event is a courtesy: failing to write one fails nothing. `subject` is an object reference."""
    (log.warning if event.warning else log.info)("event", name=subject["name"], reason=event.reason, note=event.message)
    moment = now.strftime("%Y-%m-%dT%H:%M:%SZ")
    digest = hashlib.sha256(f"{subject['uid']}{event}{moment}".encode()).hexdigest()[:16]
    body = EVENTS.new(
        {"name": f"{subject['kind'].lower()}.{digest}"},
        involvedObject=subject,
        type="Warning" if event.warning else "Normal",
        reason=event.reason,
        message=event.message[:1024],
        source={"component": "compliance-operator"},
        firstTimestamp=moment,
        lastTimestamp=moment,
        count=1,
    )
    try:
        await client.create(EVENTS.within("default"), body)
    except ApiError as error:
        log.warning("cannot record an Event", reason=event.reason, cause=error.message)
