"""What a rule finds wrong with an object or a configuration."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeVar

import msgspec

from lahar_api.meta import Json

T = TypeVar("T")

_LONGEST_LINE = 600
_LOCATED = re.compile(r"(.*) - at `\$\.?(.*)`", re.DOTALL)


class FindingType(Enum):
    """What code may tell findings apart by. Their messages are for people."""

    INVALID = auto()
    REQUIRED = auto()  # The field is missing.
    UNKNOWN_FIELD = auto()
    NOT_SUPPORTED = auto()  # The value is not among those that the field takes.
    UNREADABLE = auto()  # The value does not have the field's type.


@dataclass(frozen=True)
class Finding:
    """A validation error, or a warning."""

    path: str  # Such as spec.tasks[0].replicas or metadata.annotations[volcano.sh/hierarchy].
    message: str
    warning: bool = False  # It is used all the same, and its author is told.
    type: FindingType = FindingType.INVALID

    def __str__(self) -> str:
        line = f"{self.path}: {self.message}" if self.path else self.message
        return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."


def judge(document: Json, model: type[T], rules: Callable[[T], Iterable[Finding]]) -> list[Finding]:
    """Apply the rules to the document, or say why it cannot be read as the model."""
    try:
        read = msgspec.convert(document, model)
    except msgspec.ValidationError as error:
        return [unreadable(error)]
    return list(rules(read))


def readable(document: object, model: type[T]) -> T | None:
    try:
        return msgspec.convert(document, model)
    except msgspec.ValidationError:
        return None


def unreadable(error: Exception, under: str = "") -> Finding:
    located = _LOCATED.fullmatch(str(error))
    message, path = located.groups() if located else (str(error), "")
    return Finding(".".join(filter(None, (under, path))), message, type=FindingType.UNREADABLE)


def introduced(findings: Iterable[Finding], before: Iterable[Finding]) -> list[Finding]:
    """An update answers only for what it breaks, not for errors that the stored object has already."""
    known = set(before)
    return [finding for finding in findings if finding not in known]
