"""Kopf's handlers for Commands. A Command is carried out, and then deleted, by the reconciler of its target."""

from typing import Any

import kopf

from lahar_api.kinds import COMMAND, QUEUE
from lahar_operator.jobs.commands import target_keys
from lahar_operator.jobs.controller import JOBS
from lahar_operator.observing import observe
from lahar_operator.queues.handlers import QUEUES, WHOLE_TREE
from lahar_operator.reconciling import Host


def _targets_queue(body: kopf.Body, **_: Any) -> bool:
    return (body.get("target") or {}).get("kind") == QUEUE.name


@kopf.on.event("bus.volcano.sh", "v1alpha1", "commands", when=_targets_queue)
async def open_or_close_queue(event: kopf.RawEvent, memo: kopf.Memo, **_: Any) -> None:
    """OpenQueue and CloseQueue, which `queues.reconciler.reconcile` carries out."""
    host: Host = memo.host
    observe(host.store, COMMAND, event)
    host.controllers[QUEUES].reconcile_if_due(WHOLE_TREE)


@kopf.on.event("bus.volcano.sh", "v1alpha1", "commands", when=kopf.not_(_targets_queue))
async def restart_or_stop_job(event: kopf.RawEvent, memo: kopf.Memo, **_: Any) -> None:
    """RestartJob, AbortJob, ResumeJob and the other actions, which `jobs.reconciler.reconcile` carries out."""
    host: Host = memo.host
    command = host.store.get(COMMAND, observe(host.store, COMMAND, event))
    for key in target_keys(command) if command else ():
        host.controllers[JOBS].reconcile_if_due(key)


def install(host: Host) -> None:
    host.watch_with_kopf(COMMAND)
