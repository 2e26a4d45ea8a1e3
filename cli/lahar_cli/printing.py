"""Text for terminals and pipes. What comes from a cluster or a file is shown, never obeyed."""

import os
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

import typer

from lahar_cli.options import Format

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_AGES = ((86400, "d"), (3600, "h"), (60, "m"))
_GAP = 3
_NOT_TEXT_TO_KUBERNETES = re.compile(r"([yYnN]|[-+]?(0[xXoObB][0-9a-fA-F_]+|\.?[0-9][0-9._]*([eE][-+]?[0-9_]+)?))$")


class Styled(NamedTuple):
    text: str
    colour: str | None = None


Row = Sequence[str | Styled]


def harmless(text: str) -> str:
    """Return the text on one line, with what a terminal would act on spelt out."""
    return _CONTROLS.sub(lambda found: " " if found[0] in "\t\r\n" else ascii(found[0])[1:-1], text)


def say(*parts: str | Styled) -> None:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    styled = [(harmless(text), colour) for text, colour in map(_styled, parts)]
    print("".join(typer.style(text, fg=colour) if coloured and colour else text for text, colour in styled), flush=True)


def note(message: str) -> None:
    print(harmless(message), file=sys.stderr)


def widths_of(rows: Sequence[Row]) -> list[int]:
    return [max(len(harmless(_styled(cell).text)) for cell in column) for column in zip(*rows, strict=True)]


def print_table(rows: Sequence[Row], widths: Sequence[int] = ()) -> None:
    widths = widths or widths_of(rows)
    for row in rows:
        cells = [_styled(cell) for cell in row]
        while len(cells) > 1 and not cells[-1].text:
            cells.pop()
        padded = (
            Styled(harmless(text).ljust(width) + " " * _GAP, colour)
            for (text, colour), width in zip(cells[:-1], widths, strict=False)
        )
        say(*padded, cells[-1])


def print_data(value: object, form: Format) -> None:
    import json

    import msgspec
    import yaml

    class Dumper(yaml.CSafeDumper):
        pass

    # Kubernetes reads more words as numbers and booleans than PyYAML does: 1e-3, 0o17, y. This has them quoted.
    Dumper.add_implicit_resolver("!ambiguous", _NOT_TEXT_TO_KUBERNETES, list("+-.0123456789yYnN"))
    plain = msgspec.to_builtins(value)
    if form is Format.JSON:
        print(json.dumps(plain, indent=2), flush=True)
    else:
        print(yaml.dump(plain, Dumper=Dumper, sort_keys=False, width=120), end="", flush=True)


def print_change(value: object, form: Format) -> None:
    """Print one of a stream: a line of JSON, or a YAML document."""
    import msgspec

    if form is Format.JSON:
        print(msgspec.json.encode(value).decode(), flush=True)
    else:
        print("---")
        print_data(value, form)


def age(seconds: float) -> str:
    """Write a length of time in its largest unit, or two if the first is under ten: 45s, 3m20s, 12h."""
    seconds = max(0, int(seconds))
    for (size, unit), (smaller, small_unit) in zip(_AGES, (*_AGES[1:], (1, "s")), strict=True):
        if seconds >= size:
            count, rest = seconds // size, seconds % size // smaller
            return f"{count}{unit}{rest}{small_unit}" if count < 10 and rest else f"{count}{unit}"
    return f"{seconds}s"


def _styled(cell: str | Styled) -> Styled:
    return Styled(cell) if isinstance(cell, str) else cell
