"""The work of `lahar submit`."""

import shlex
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import typer

import lahar
from lahar_api.errors import UserError
from lahar_api.job import Job
from lahar_api.kinds import JOB, Kind
from lahar_api.meta import Json, Object
from lahar_cli.jobs.following import follow_to_the_end
from lahar_cli.options import Format, WrongUsage
from lahar_cli.printing import note, print_data, say
from lahar_cli.target import Target
from lahar_client.connection import Connection
from lahar_client.creating import check_namespaces, create_all
from lahar_client.jobs.advice import endless_pods, warn_of_oversized_pods, with_remedy
from lahar_client.jobs.submission import Submission, manifest_of
from lahar_client.manifests import ManifestError, read_manifests

_SCRIPTS = (".sh", ".bash", ".sbatch", ".slurm", ".py")


def submit_files(files: Sequence[str], target: Target, *, dry_run: bool, follow: bool) -> None:
    if not files:
        raise WrongUsage("name a file, or - for standard input; or give --image, and a command after --")
    try:
        documents = read_manifests(files)
    except ManifestError as error:
        if not error.file.endswith(_SCRIPTS):
            raise
        raise UserError(
            f"{error.file} is no manifest, and Lahar neither copies scripts nor reads #SBATCH lines;"
            " put it into an image or on a volume, and then: lahar submit --image IMAGE -- COMMAND"
        ) from error
    if target.namespace:
        check_namespaces(documents, target.namespace)
    if follow and (count := sum(document.is_a(JOB) for document in documents)) != 1:
        raise WrongUsage(f"--follow is for one job, and the files hold {count}")
    jobs: list[Job] = []

    def announce(kind: Kind[Object], created: Object) -> None:
        _announce(kind, created.metadata.name, dry_run)
        if isinstance(created, Job):
            jobs.append(created)

    async def create(connection: Connection) -> list[ManifestError]:
        refusals = await create_all(connection, documents, announce, dry_run=dry_run, wording=with_remedy)
        for warning in filter(None, map(endless_pods, jobs)):
            connection.warn(warning)
        if jobs:
            await warn_of_oversized_pods(connection, jobs)
        return refusals

    if refusals := target.run(create):
        for refusal in refusals:
            for line in f"lahar: {refusal}".splitlines():
                note(line)
        raise typer.Exit(1)
    if follow:
        replace(target, namespace=jobs[0].metadata.namespace).run(follow_to_the_end, jobs[0].metadata.name)


def manifest_from(command: Sequence[str], options: Mapping[str, Any]) -> Json:
    if empty := [name for name, value in options.items() if value == ""]:  # As from a variable that is not set.
        raise WrongUsage(f"--{empty[0].replace('_', '-')} is empty; give it a value, or leave it out")
    if len(command) == 1 and " " in command[0]:  # It would fail only once the job has waited for its nodes.
        note(
            f"warning: no shell splits {shlex.quote(command[0])}, so all of it is taken for a program's name;"
            " leave out the quotes, or put sh -c before it"
        )
    try:
        return manifest_of(Submission(command=command, **options))
    except UserError as error:
        raise WrongUsage(str(error)) from error


def submit_manifest(manifest: Json, target: Target, *, dry_run: bool, follow: bool) -> None:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
        try:
            job = lahar.submit(
                manifest,
                dry_run=dry_run,
                namespace=target.namespace,
                context=target.context,
                kubeconfig=target.kubeconfig,
            )
        except lahar.Error as error:
            raise UserError(str(error)) from error
    _announce(JOB, job.name, dry_run)
    if follow:
        target.run(follow_to_the_end, job.name)


def print_manifest(manifest: Json, namespace: str | None, output: Format) -> None:
    from lahar_webhooks.offline.objects import object_findings  # Slow to import.

    if namespace:
        manifest["metadata"]["namespace"] = namespace
    for finding in object_findings(JOB, manifest):
        if not finding.warning:
            raise UserError(str(finding))
        note(f"warning: {finding}")
    print_data(manifest, output)


def _announce(kind: Kind[Object], name: str, dry_run: bool) -> None:
    say(f"{kind.name.lower()}/{name} created{' (dry run)' * dry_run}")
