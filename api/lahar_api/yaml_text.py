"""The YAML of configuration files. What cannot be read is a ValueError of one line."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any, cast

import yaml

from lahar_api.limits import MAX_YAML_DEPTH
from lahar_api.meta import without_nulls


def yaml_documents(text: str | bytes, *, has_secrets: bool = False) -> list[Any]:
    """Return the documents that are not empty. An error quotes the text, unless that may hold secrets."""
    try:
        check_depth(text)
        return [document for document in yaml.load_all(text, yaml.CSafeLoader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        lines = (text if isinstance(text, str) else text.decode(errors="replace")).splitlines()
        # Quoted, so that a tab or a no-break space shows. The cause may be a line before its effect.
        near = "\n".join(lines[max(0, line - 1) : line + 1])[-120:]
        quote = "" if has_secrets else f", near {near!r}"
        raise ValueError(f"line {line + 1}: not valid YAML: {error.problem}{quote}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise ValueError(f"not valid YAML: {' '.join(str(error).split())}") from error


def yaml_document(text: str | bytes, *, has_secrets: bool = False) -> Any:
    """Return the only document, without its null fields. An empty file is an empty map."""
    first, *others = yaml_documents(text, has_secrets=has_secrets) or [{}]
    if others:
        raise ValueError(f"holds {len(others) + 1} YAML documents; it must hold one")
    try:
        return without_nulls(first)
    except RecursionError as error:
        raise ValueError("through its aliases it is nested too deeply, or contains itself") from error


def check_depth(text: str | bytes) -> None:
    """Raise `yaml.MarkedYAMLError` for a depth at which the loader, which is C, might overflow its stack."""
    depth = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_YAML_DEPTH:
            problem = f"nested too deeply, past {MAX_YAML_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=cast(yaml.Mark, event.start_mark))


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
