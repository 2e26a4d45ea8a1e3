"""A job as indented text, for `vcctl job view`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from lahar_api.meta import Json

_ON_TOP = ("name", "namespace", "labels", "annotations")
_LEFT_OUT = (*_ON_TOP, "managedFields")
# Maps whose keys are the user's own words.
_VERBATIM = ("labels", "annotations", "nodeSelector", "plugins", "requests", "limits", "controlledResources")


def describe(job: Json, events: Sequence[Json]) -> Iterator[str]:
    metadata = job["metadata"]
    sections = {
        **{key: metadata.get(key) for key in _ON_TOP},
        "API Version": job["apiVersion"],
        "kind": job["kind"],
        "metadata": {key: value for key, value in metadata.items() if key not in _LEFT_OUT},
        "spec": job.get("spec"),
        "status": job.get("status"),
        "events": [f"{each.get('type')}  {each.get('reason')}  {each.get('message')}" for each in events],
    }
    return _lines(sections, "")


def _lines(value: Any, indent: str, *, verbatim: bool = False) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _lines(item, indent)
    elif isinstance(value, dict):
        # In a list only the name shows where an item starts.
        for key in sorted(value, key=lambda key: key != "name"):
            part, label = value[key], f"{indent}{key if verbatim else _title(key)}:"
            if part and isinstance(part, dict | list):
                yield label
                yield from _lines(part, f"{indent}  ", verbatim=key in _VERBATIM or key.startswith("task"))
            else:
                yield f"{label}  {'<none>' if part in (None, {}, []) else part}"
    else:
        yield f"{indent}{value}"


def _title(key: str) -> str:
    return key[:1].upper() + re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key[1:])
