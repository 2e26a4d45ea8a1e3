"""Kopf's handlers for the operator as a whole. `kopf run --all-namespaces -m lahar_operator.handlers` starts it.

The handlers for objects are in `handlers.py` of jobs/, queues/, commands/, cronjobs/ and jobflows/. All are
`on.event`: Kopf's other handlers write annotations to the objects, or finalizers that would outlive Lahar.
"""

import asyncio
import logging
import sys
from typing import Any

import kopf

from lahar_kube.credentials import Credentials
from lahar_operator.assembly import Settings
from lahar_operator.kopf_settings import configure
from lahar_operator.lifecycle import Operator

log = logging.getLogger(__name__)


@kopf.on.startup(errors=kopf.ErrorsMode.PERMANENT)
async def start(settings: kopf.OperatorSettings, memo: kopf.Memo, **_: Any) -> None:
    """Start the controllers and the scheduler, which stand by until the Lease is won."""
    if not settings.peering.clusterwide:
        raise kopf.PermanentError("Lahar schedules a whole cluster: run it with --all-namespaces")
    configure(settings)
    if "operator" not in memo:  # `lahar run` brings one that is made from its flags, and sees to its failure.
        memo.operator = Operator(Credentials(), Settings())
        memo.operator.work.add_done_callback(_exit_on_failure)
    operator: Operator = memo.operator
    operator.start()
    memo.host = operator.runtime


@kopf.on.login()
async def log_in(memo: kopf.Memo, **_: Any) -> kopf.AiohttpSession:
    """Kopf gets its session only once this process leads, so a standby watches nothing."""
    operator: Operator = memo.operator
    return await operator.runtime.kopf_session.open()


@kopf.on.probe(id="operator", errors=kopf.ErrorsMode.PERMANENT)
async def check_health(memo: kopf.Memo, **_: Any) -> str:
    """The answer to `kopf run --liveness`. `lahar run` serves the same check beside /readyz and /metrics."""
    operator: Operator = memo.operator
    if problems := operator.unhealthy():
        raise kopf.PermanentError("; ".join(problems))
    return "leading" if operator.leading else "standing by"


@kopf.on.cleanup(errors=kopf.ErrorsMode.PERMANENT)
async def stop(memo: kopf.Memo, **_: Any) -> None:
    """Let the writes under way finish, and hand the Lease over."""
    operator: Operator = memo.operator
    await operator.runtime.kopf_session.close()
    if not memo.get("restarting"):
        await operator.stop()


def _exit_on_failure(work: asyncio.Task[None]) -> None:
    """Kopf offers a background task no way to stop it, and a process that has lost its Lease must end."""
    if not work.cancelled() and (error := work.exception()):
        log.error("The operator has failed: %s", error, exc_info=error)
        sys.exit(1)
