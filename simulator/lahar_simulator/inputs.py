"""Reads the files of a simulation into one scenario."""

import gzip
import time
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lahar_api.errors import UserError
from lahar_api.findings import readable
from lahar_api.kinds import RESERVATION
from lahar_api.meta import ObjectMeta, without_nulls
from lahar_api.node import Node, NodeStatus
from lahar_api.quantities import PODS, ResourceList
from lahar_api.reservation import Reservation, in_utc
from lahar_client.manifests import Document, parse_manifests
from lahar_scheduler.configuration import RECOMMENDED, ConfigurationError, parse_configuration
from lahar_scheduler.policy import Policy
from lahar_scheduler.profiles import PROFILES
from lahar_simulator import snapshots, swf
from lahar_simulator.admitting import Note, with_documents
from lahar_simulator.work import Scenario, scenario_of

_FIRST_REAL_YEAR = 2000


def read_text(file: Path) -> str:
    try:
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8-sig") as stream:
            return stream.read()
    except UnicodeDecodeError as error:
        raise UserError(f"{file} is not UTF-8 text; save it as UTF-8, or name it .gz if it is gzipped") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{file} is not a whole gzip file: {error}") from error


def read_snapshot(file: Path) -> Scenario:
    return from_snapshot(snapshots.decode(read_text(file), str(file)))


def from_snapshot(snapshot: snapshots.Snapshot) -> Scenario:
    return scenario_of(snapshot.objects, snapshot.time.timestamp(), snapshot.configuration)


def read_scenario(files: Sequence[Path], nodes: int, node_size: ResourceList, note: Note) -> Scenario:
    texts = {str(file): read_text(file) for file in files}
    saved = [name for name, text in texts.items() if snapshots.is_snapshot(text)]
    if len(saved) > 1:
        raise UserError(f"{saved[0]} and {saved[1]} are both snapshots; replay one at a time")
    scenario = from_snapshot(snapshots.decode(texts.pop(saved[0]), saved[0])) if saved else Scenario(0, [], [])
    documents = [
        each for name, text in texts.items() if not swf.is_log(text) for each in parse_manifests(text.encode(), name)
    ]
    if not saved and any(map(_has_a_real_date, documents)):
        scenario = replace(scenario, start=int(time.time()))
        note(f"The replay starts now, at {in_utc(scenario.start)}, as a Reservation has a real date.")
    for position, (name, text) in enumerate(texts.items()):
        if swf.is_log(text):
            work, left_out = swf.read_log(text, name, scenario.start, f"l{position}-")
            scenario = replace(scenario, work=scenario.work + work, left_out=scenario.left_out + left_out)
    scenario = with_documents(
        replace(scenario, setting=[*scenario.setting, *_nodes(nodes, node_size)]),
        documents,
        "default",
        note,
        timed=True,
    )
    if not any(isinstance(obj, Node) for obj in scenario.setting):
        raise UserError("there are no nodes; say how many with --nodes, or put Nodes in a file")
    if not scenario.work:
        raise UserError(f"there are no jobs in {', '.join(map(str, files))}")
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
