"""Which Command a job takes next."""

from collections.abc import Iterable
from typing import NamedTuple

from lahar_api.command import Command
from lahar_api.job import Job
from lahar_api.kinds import COMMAND, JOB
from lahar_api.meta import key_of
from lahar_kube.changes import After, Change, ConfirmAlive, ConfirmGone, Delete, Event
from lahar_kube.store import Index, Store, version_of


def target_keys(command: Command) -> Iterable[str]:
    if command.target and JOB.is_target_of(command.target) and not command.metadata.deleting:
        yield key_of(command.metadata.namespace, command.target.name)


_BY_TARGET = Index(COMMAND, target_keys)


class Inbox(NamedTuple):
    next: Command | None
    clean_up: list[Change]


def inbox_of(job: Job, store: Store) -> Inbox:
    """The status names only the last Command that was handled, so the next one waits until that is deleted."""
    # Commands are not edited, so within one second their versions tell their order.
    commands = sorted(store.find(_BY_TARGET, job.key), key=lambda each: (each.metadata.created, version_of(each)))
    if handled := [each for each in commands if each.metadata.uid == job.status.last_command]:
        return Inbox(None, [Delete(COMMAND, each) for each in handled])
    if inherited := [each for each in commands if _is_for_a_predecessor(each, job)]:
        drops = _dropped(inherited, "it was meant for an earlier job of that name")
        return Inbox(None, [After([ConfirmAlive(JOB, job)], drops)])
    return Inbox(commands[0] if commands else None, [])


def has_any(job: Job, store: Store) -> bool:
    return bool(store.find(_BY_TARGET, job.key))


def drop_orphans(key: str, store: Store) -> list[Change]:
    """Return the deletion of the Commands for a job that does not exist."""
    orphans = store.find(_BY_TARGET, key)
    return [After([ConfirmGone(JOB, key)], _dropped(orphans, "that job does not exist"))] if orphans else []


def _is_for_a_predecessor(command: Command, job: Job) -> bool:
    """A Command written by hand may carry any UID. One that is also older than the job cannot mean it.

    Times are whole seconds. Within one, a UID that is also its owner's is no invention.
    """
    if command.target is None or command.target.uid == job.metadata.uid:
        return False
    if command.metadata.created == job.metadata.created:
        is_its_dependent = any(owner.uid == command.target.uid for owner in command.metadata.owner_references)
        return is_its_dependent or (not job.status.state.phase and version_of(command) < version_of(job))
    return command.metadata.created < job.metadata.created


def _dropped(commands: Iterable[Command], why: str) -> list[Change]:
    return [
        After([Delete(COMMAND, each)], [Event(COMMAND, each, "CommandIgnored", f"Deleted: {why}", warning=True)])
        for each in commands
    ]
