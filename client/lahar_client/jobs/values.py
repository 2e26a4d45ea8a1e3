"""Reads the values of a submission as people write them. Each function raises UserError for anything else."""

import math
import re
from datetime import timedelta
from typing import NamedTuple

from lahar_api.durations import parse_duration
from lahar_api.errors import UserError
from lahar_api.limits import MAX_REPLICAS
from lahar_api.meta import DNS_SUBDOMAIN, Json
from lahar_api.quantities import parse_quantity

_NUMBER = "([0-9]{1,9})"
_SLURM_DAYS = re.compile(rf"{_NUMBER}-{_NUMBER}(?::{_NUMBER}(?::{_NUMBER})?)?")
_SLURM_HOURS = re.compile(rf"(){_NUMBER}:{_NUMBER}:{_NUMBER}")
_DAYS = re.compile(r"(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)d)?([0-9.].*)?")
_UNITS = (86400, 3600, 60, 1)
_LONGEST_DAYS = 3650
_RANGE = re.compile(rf"{_NUMBER}(?:-{_NUMBER}(?::{_NUMBER})?)?")
_MOUNT = re.compile(r"(?:(pvc|secret|configmap)/)?([^:/]+):(/[^:]*)(?::(ro|rw))?")
_LEAST_MEMORY = 2**20


class Mount(NamedTuple):
    source: Json  # A pod's volume, without its name.
    path: str
    read_only: bool


def read_time(time: str | timedelta) -> int:
    """Return whole seconds, rounded up."""
    seconds = time.total_seconds() if isinstance(time, timedelta) else _seconds(str(time).strip())
    if not 0 < seconds <= _LONGEST_DAYS * _UNITS[0]:
        raise UserError(f"time {str(time)!r} must be above 0 and at most {_LONGEST_DAYS}d; leave it out for no limit")
    return math.ceil(round(seconds, 9))


def _seconds(text: str) -> float:
    if slurm := _SLURM_DAYS.fullmatch(text) or _SLURM_HOURS.fullmatch(text):
        return sum(int(count or 0) * unit for count, unit in zip(slurm.groups(), _UNITS, strict=True))
    if re.fullmatch(_NUMBER, text) and int(text):
        raise UserError(f"time {text!r} has no unit; write {text}m, which Slurm would take it for, or {text}h")
    if pair := re.fullmatch(f"{_NUMBER}:{_NUMBER}", text):
        first, second = map(int, pair.groups())
        raise UserError(
            f"time {text!r} is ambiguous; write {first}m{second}s, which Slurm would take it for, or {first}h{second}m"
        )
    malformed = UserError(f"time {text!r} is not a length of time; write one like 90m, 4h, 1d12h, 4:00:00 or 1-12")
    if not (parts := _DAYS.fullmatch(text)):
        raise malformed
    try:
        return float(parts[1] or 0) * _UNITS[0] + parse_duration(parts[2] or "0")
    except ValueError:
        raise malformed from None


def read_array(text: str) -> list[int]:
    """Return the indexes of `0-9`, `1,4,7-9` or `0-90:10`, rising."""
    if "%" in text:
        raise UserError(f"array {text!r}: a limit after % is not supported; the queue decides how many run at once")
    indexes: set[int] = set()
    for part in text.split(","):
        found = _RANGE.fullmatch(part.strip())
        step = int(found[3] or 1) if found else 0
        if not (found and step and (more := range(int(found[1]), int(found[2] or found[1]) + 1, step))):
            raise UserError(f"array {text!r} is not a list of rising ranges; write one like 0-9, 1,4,7-9 or 0-90:10")
        if len(indexes) + len(more) > MAX_REPLICAS:
            raise UserError(f"array {text!r} is past the limit of {MAX_REPLICAS:,} indexes; split it")
        indexes.update(more)
    return sorted(indexes)


def read_quantity(what: str, quantity: object) -> str:
    text = str(quantity).strip()
    try:
        if parse_quantity(text) <= 0:
            raise UserError(f"{what} must be above 0, and is {text}")
    except ValueError as error:
        raise UserError(f"{what}: {error}") from None
    return text


def read_memory(memory: str) -> str:
    """To Kubernetes, 4096 is bytes and 512m is half a byte. To Slurm and Docker, both are far more."""
    text = read_quantity("memory", memory)
    if parse_quantity(text) < _LEAST_MEMORY:
        raise UserError(f"memory {text} is less than 1Mi to Kubernetes; give a unit, as in 512Mi or 16Gi")
    return text


def read_mount(text: str) -> Mount:
    found = _MOUNT.fullmatch(text)
    if not (found and re.fullmatch(DNS_SUBDOMAIN, found[2])):
        raise UserError(
            f"volume {text!r} must name an object in the namespace, and a path in the container: "
            "CLAIM:/path, CLAIM:/path:ro, secret/NAME:/path or configmap/NAME:/path"
        )
    kind, name, path, mode = found.groups()
    sources: dict[str, Json] = {
        "pvc": {"persistentVolumeClaim": {"claimName": name}},
        "secret": {"secret": {"secretName": name}},
        "configmap": {"configMap": {"name": name}},
    }
    return Mount(sources[kind or "pvc"], path.rstrip("/") or "/", mode == "ro")


def verbatim(text: str) -> str:
    """Escape an argument or a variable's value, so that the container gets it as it is.

    The kubelet expands `$(NAME)`, turns `$$` into `$`, and garbles a character past ASCII that follows a `$`.
    """
    if not isinstance(text, str):
        raise UserError(f"arguments and variables must be text, and {text!r} is not")
    if re.search("[\x00\ud800-\udfff]", text):
        raise UserError(f"{text!r} cannot reach a container: it must be UTF-8 text without a null character")
    return re.sub(r"\$(?=[$(]|[^\x00-\x7f])", "$$", text)
