"""Lahar carries out a Command with its own rights, so the author must have the right to change the target."""

import msgspec

from lahar_api.command import Command
from lahar_api.findings import Finding
from lahar_api.kinds import JOB, QUEUE
from lahar_kube.client import Client
from lahar_webhooks.authors import is_allowed
from lahar_webhooks.reviews import Request

TARGETS = (JOB, QUEUE)
VERB = "patch"


async def author_findings(client: Client, request: Request) -> list[Finding]:
    target = msgspec.convert(request.document, Command).target
    kind = next((kind for kind in TARGETS if kind.is_target_of(target)), None)
    if not (kind and target):
        return []  # Lahar does not act on it.
    namespace = request.namespace if kind.namespaced else ""
    needed = {"verb": VERB, "group": kind.group, "resource": kind.plural, "namespace": namespace, "name": target.name}
    author = request.user_info
    if await is_allowed(client, author, needed):
        return []
    message = (
        f"{author.username} may not {VERB} {kind.resource} {target.name!r}, and so may not send it a Command; "
        "ask an administrator for that right"
    )
    return [Finding("target", message)]
