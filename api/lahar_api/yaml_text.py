"""The one reader of YAML. It bounds the depth of a file, and what its aliases stand for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Any, cast

import yaml

from lahar_api.limits import MAX_ALIASED_VALUES, MAX_YAML_DEPTH
from lahar_api.meta import without_nulls

_CHARACTERS_PER_VALUE = 32  # A long text counts as several values, since it costs as much wherever it is copied.
_GROWTH = 10  # How many times its own values the aliases of a long file may stand for.

_HINTS = {
    rb"^ *\t": "indent with spaces, not tabs",
    rb"\xc2\xa0": "this line or the one before has a no-break space, as text copied from a page may",
    rb"^```": "remove the Markdown fence",
}


@dataclass(slots=True)
class _Extent:
    """The size of a node with its aliases written out."""

    values: int = 1
    depth: int = 0


def yaml_documents(text: str | bytes, *, has_secrets: bool = False) -> list[Any]:
    """Return the documents that are not empty, or raise a ValueError of one line.

    The error quotes the text, unless that may hold secrets.
    """
    try:
        _check_bounds(text)
        return [document for document in yaml.load_all(text, yaml.CSafeLoader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        lines = (text if isinstance(text, str) else text.decode(errors="replace")).splitlines()
        # Quoted, so that a tab or a no-break space shows. The cause may be a line before its effect.
        near = "\n".join(lines[max(0, line - 1) : line + 1])[-120:]
        quote = "" if has_secrets else f", near {near!r}"
        hint = syntax_hint(text.encode() if isinstance(text, str) else text, line + 1)
        raise ValueError(f"line {line + 1}: not valid YAML: {error.problem}{quote}{hint}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise ValueError(f"not valid YAML: {' '.join(str(error).split())}") from error


def yaml_document(text: str | bytes, *, has_secrets: bool = False) -> Any:
    """Return the only document, without its null fields. An empty file is an empty map."""
    first, *others = yaml_documents(text, has_secrets=has_secrets) or [{}]
    if others:
        raise ValueError(f"holds {len(others) + 1} YAML documents; it must hold one")
    return without_nulls(first)


def yaml_nodes(text: str | bytes) -> Iterator[yaml.Node]:
    """Yield each document as nodes, which know their lines. Raise `yaml.YAMLError`."""
    _check_bounds(text)
    yield from yaml.compose_all(text, yaml.CSafeLoader)


def syntax_hint(content: bytes, line: int) -> str:
    """Return a likely cause of a syntax error in that line, to append to its message, or nothing."""
    near = b"\n".join(content.splitlines()[max(line - 2, 0) : line])
    return next((f"; {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, near, re.MULTILINE)), "")


def _check_bounds(text: str | bytes) -> None:
    """Measure before loading: the loader is C and can overflow its stack, and a few aliases can stand for billions."""
    anchors: dict[str | None, _Extent] = {}
    unclosed: list[_Extent] = []
    written = aliased = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            node = anchors[event.anchor] = _Extent(1 + len(event.value) // _CHARACTERS_PER_VALUE)
            written += node.values
        elif isinstance(event, yaml.CollectionStartEvent):
            node = anchors[event.anchor] = _Extent(depth=1)
            written += 1
            _check_depth(len(unclosed) + 1, event)
            unclosed.append(node)
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            node = unclosed.pop()
        elif isinstance(event, yaml.AliasEvent) and event.anchor in anchors:  # The loader reports an unknown one.
            node = anchors[event.anchor]
            if any(node is each for each in unclosed):
                raise _error_at(event, "an anchor contains an alias of itself")
            _check_depth(len(unclosed) + node.depth, event)
            aliased += node.values
            if aliased > (limit := max(MAX_ALIASED_VALUES, _GROWTH * written)):
                raise _error_at(event, f"its aliases stand for more than {limit:,} values")
        else:
            continue
        if unclosed:
            parent = unclosed[-1]
            parent.values += node.values
            parent.depth = max(parent.depth, node.depth + 1)


def _check_depth(depth: int, event: yaml.Event) -> None:
    if depth > MAX_YAML_DEPTH:
        raise _error_at(event, f"nested too deeply, past {MAX_YAML_DEPTH} levels")


def _error_at(event: yaml.Event, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=cast(yaml.Mark, event.start_mark))


def repeated_keys(text: str | bytes) -> Iterator[tuple[int, str]]:
    """Give the line and the name of each key that overrides an earlier one. The text must be valid."""
    levels: list[tuple[Iterator[bool], set[str]]] = []  # Whether each next node is a key, and the keys so far.
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.NodeEvent) and levels and next(levels[-1][0]) and isinstance(event, yaml.ScalarEvent):
            if event.value in levels[-1][1] and event.start_mark:
                yield event.start_mark.line + 1, event.value
            levels[-1][1].add(event.value)
        if isinstance(event, yaml.CollectionStartEvent):
            levels.append((cycle((isinstance(event, yaml.MappingStartEvent), False)), set()))
        elif isinstance(event, yaml.CollectionEndEvent):
            levels.pop()
