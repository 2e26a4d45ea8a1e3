"""Reads the files of a simulation into one scenario."""

import gzip
import re
import time
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from pathlib import Path

from lahar_api.errors import UserError
from lahar_api.findings import readable
from lahar_api.identity import identity_findings
from lahar_api.kinds import QUEUE, RESERVATION
from lahar_api.meta import ObjectMeta, without_nulls
from lahar_api.node import Node, NodeStatus
from lahar_api.quantities import PODS, ResourceList
from lahar_api.queue import Queue
from lahar_api.reservation import Reservation, in_utc
from lahar_api.wording import did_you_mean
from lahar_client.manifests import Document, parse_manifests
from lahar_scheduler.configuration import RECOMMENDED, ConfigurationError, parse_configuration
from lahar_scheduler.policy import Policy
from lahar_scheduler.profiles import PROFILES
from lahar_scheduler.scheduler import OBSERVED_KINDS
from lahar_simulator import job_lines, sacct, snapshots, swf
from lahar_simulator.admitting import Note, with_documents
from lahar_simulator.history import with_history
from lahar_simulator.work import Scenario, scenario_of

_FIRST_REAL_YEAR = 2000
_GZIP = b"\x1f\x8b"
_MANIFEST = re.compile(r"""\b(apiVersion|kind)["']?\s*:|\A(\s*(#.*|---)\n)*\s*(#.*)?\Z""", re.IGNORECASE)


class Format(Enum):
    SWF = "a log in the Standard Workload Format"
    SACCT = "the output of Slurm's `sacct --parsable2` with its header"
    LAHAR_LOG = "Lahar's log"
    SNAPSHOT = "a snapshot"
    MANIFESTS = "manifests in YAML or JSON"


def read_text(file: Path) -> str:
    """Bytes that are not UTF-8 are kept, as a comment may hold them. Who cannot bear them calls `_as_utf8`."""
    content = file.read_bytes()
    try:
        content = gzip.decompress(content) if content.startswith(_GZIP) else content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{file} is not a whole gzip file: {error}") from error
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):  # As PowerShell redirects.
        text = content.decode("utf-16", "replace")
    else:
        text = content.decode("utf-8-sig", "surrogateescape")
    text = text.replace("\r\n", "\n") if "\n" in text.rstrip() else text.replace("\r", "\n")
    return text.replace("\n\ufeff", "\n")  # Files that were joined keep a mark each.


def format_of(text: str, file: str) -> Format:
    for found, fits in (
        (Format.SWF, swf.is_log),
        (Format.SACCT, sacct.is_export),
        (Format.LAHAR_LOG, job_lines.is_log),
        (Format.SNAPSHOT, snapshots.is_snapshot),
        (Format.MANIFESTS, _MANIFEST.search),
    ):
        if fits(text):
            return found
    raise UserError(f"{file} is in none of the formats that can be replayed: {'; '.join(f.value for f in Format)}")


def read_snapshot(file: Path) -> Scenario:
    return from_snapshot(snapshots.decode(_as_utf8(read_text(file), str(file)), str(file)))


def from_snapshot(snapshot: snapshots.Snapshot) -> Scenario:
    return scenario_of(snapshot.objects, snapshot.time.timestamp(), snapshot.configuration)


def read_scenario(files: Sequence[Path], nodes: int, node_size: ResourceList, note: Note) -> Scenario:
    texts = {str(file): read_text(file) for file in files}
    formats = {name: format_of(text, name) for name, text in texts.items()}

    def those(wanted: Format) -> list[tuple[str, str]]:
        return [(text, name) for name, text in texts.items() if formats[name] is wanted]

    saved = [from_snapshot(snapshots.decode(_as_utf8(text, name), name)) for text, name in those(Format.SNAPSHOT)]
    if len(saved) > 1:
        (_, first), (_, second), *_ = those(Format.SNAPSHOT)
        raise UserError(f"{first} and {second} are both snapshots; replay one at a time")
    scenario = saved[0] if saved else Scenario(0, [], [])
    documents = [
        each
        for text, name in those(Format.MANIFESTS)
        for each in parse_manifests(text.encode(errors="surrogateescape"), name)
    ]
    for document in documents:
        _check_kind(document)
    if not saved and any(map(_has_a_real_date, documents)):
        scenario = replace(scenario, start=int(time.time()))
        note(f"The replay starts now, at {in_utc(scenario.start)}, as a Reservation has a real date.")
    queues = {obj.key for obj in scenario.setting if isinstance(obj, Queue)}
    queues |= {each.name for each in documents if each.is_a(QUEUE)}
    for position, (text, name) in enumerate(those(Format.SWF)):
        work, left_out = swf.read_log(text, name, scenario.start, f"l{position}-", queues)
        scenario = replace(scenario, work=scenario.work + work, left_out=scenario.left_out + left_out)
    history = [job for text, name in those(Format.LAHAR_LOG) for job in job_lines.read_log(text, name)]
    history += [job for text, name in those(Format.SACCT) for job in sacct.read_export(text, name, note)]
    scenario = with_documents(
        replace(scenario, setting=[*scenario.setting, *_nodes(nodes, node_size)]),
        documents,
        "default",
        note,
        timed=True,
    )
    if not any(isinstance(obj, Node) for obj in scenario.setting):
        raise UserError("there are no nodes; say how many with --nodes, or put Nodes in a file")
    scenario = with_history(scenario, history, note)
    if not scenario.work:
        have_run = " that have run and finished" * bool(scenario.left_out or those(Format.LAHAR_LOG))
        raise UserError(f"there are no jobs{have_run} in {', '.join(map(str, files))}")
    return scenario


def policy_of(file: Path | str | None, scenario: Scenario, note: Note) -> tuple[str, Policy]:
    """Return the configuration to use, and a name for it. A string is the name of a profile."""
    if isinstance(file, str):
        return str(file), parse_configuration(PROFILES[file])
    name, text = ("recommended", RECOMMENDED) if scenario.configuration is None else ("cluster", scenario.configuration)
    try:
        name, policy = (
            (str(file), parse_configuration(file.read_bytes())) if file else (name, parse_configuration(text))
        )
    except ConfigurationError as error:
        raise UserError(f"{file or 'the configuration in the cluster'}: {error}") from error
    for warning in policy.warnings:
        note(f"{name}: {warning.message}")
    return name, policy


def _as_utf8(text: str, file: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UserError(f"{file} is not UTF-8 text; save it as UTF-8") from error
    return text


def _check_kind(document: Document) -> None:
    """An object of another kind is skipped. One whose kind is misspelt would be, and the figures would mislead."""
    for finding in identity_findings(document.body):
        raise document.error(str(finding), finding.path)
    version, name = document.body.get("apiVersion"), document.body.get("kind")
    known = [kind.name for kind in OBSERVED_KINDS if version in kind.api_versions]
    if name not in known and (hint := did_you_mean(name, known, likeness=0.75)):
        raise document.error(f"kind: {version} has no kind {name}{hint}", "kind")


def _has_a_real_date(document: Document) -> bool:
    """Without a snapshot, time begins in 1970. A Reservation that is dated then gives the same replay on any day."""
    reservation = readable(without_nulls(document.body), Reservation) if document.is_a(RESERVATION) else None
    return reservation is not None and reservation.spec.start.year >= _FIRST_REAL_YEAR


def _nodes(count: int, size: ResourceList) -> list[Node]:
    names = (f"node-{number:05}" for number in range(count))
    return [
        Node(
            ObjectMeta(name, uid=name, labels={"kubernetes.io/hostname": name}),
            status=NodeStatus({PODS: "110", **size}),
        )
        for name in names
    ]
