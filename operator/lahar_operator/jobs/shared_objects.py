"""The life of the plugins' objects. Their kinds are not watched, so `status.pluginRevision` says how they stand.

It is written after they are made and cleared after they are deleted, so a crash only repeats the work.
"""

import hashlib
from collections.abc import Sequence

from lahar_api.job import Job
from lahar_api.kinds import JOB, NETWORK_POLICY, SERVICE
from lahar_api.meta import key_of
from lahar_kube.changes import After, Change, DeleteOwned, Ensure, Event, Patch
from lahar_operator.plugins.shared import SharedObject
from lahar_operator.reconciling import Refusal

# Set at a teardown: some objects may have been made and not yet recorded.
OUTDATED = "outdated"
# Pods can run beside somebody else's Service or NetworkPolicy. They must not mount somebody else's files.
_DISPENSABLE = (SERVICE, NETWORK_POLICY)
_INCOMPLETE = "-incomplete"


def set_up(job: Job, objects: Sequence[SharedObject], refusals: Sequence[Refusal]) -> tuple[list[Change], list[Change]]:
    """Return what must be done before the job's PodGroup and pods are made, and what may be done beside that."""
    if not objects:
        return [], []
    replicas = [task.replicas for task in job.spec.tasks]
    revision = hashlib.sha256(f"{job.status.version}{replicas}".encode()).hexdigest()[:16]
    if job.status.plugin_revision == revision:
        return [], []
    dispensable = [_ensure(job, each) for each in objects if each.kind in _DISPENSABLE]
    essential = [_ensure(job, each) for each in objects if each.kind not in _DISPENSABLE]
    if job.status.plugin_revision == revision + _INCOMPLETE:
        # The name may come free, for example when what an earlier job of this name left is collected.
        return [], [After(dispensable, [_record(job, revision)])]
    if taken := [refusal for refusal in refusals if is_dispensable(refusal)]:
        warnings = [Event(JOB, job, "PluginError", f"{each.message}; it is left as it is", True) for each in taken]
        return [After(essential, [_record(job, revision + _INCOMPLETE), *warnings])], []
    return [After([*essential, *dispensable], [_record(job, revision)])], []


def take_down(job: Job, objects: Sequence[SharedObject]) -> list[Change]:
    deletions = [
        DeleteOwned(each.kind, key_of(job.metadata.namespace, each.name), job.metadata.uid) for each in objects
    ]
    return [After(deletions, [_record(job, None)])]


def is_dispensable(refusal: Refusal) -> bool:
    return refusal.reason == "AlreadyExists" and refusal.change.kind in _DISPENSABLE


def _ensure(job: Job, shared: SharedObject) -> Ensure:
    key = key_of(job.metadata.namespace, shared.name)
    return Ensure(shared.kind, key, job.metadata.uid, shared.document, shared.rescaled)


def _record(job: Job, revision: str | None) -> Patch:
    return Patch(JOB, job, {"status": {"pluginRevision": revision}}, status=True)
