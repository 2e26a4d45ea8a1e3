"""Tells a change from another spelling of the same value.

A Go client's Update decodes and encodes the whole object: `5m` becomes `5m0s`, `1000m` becomes `1`, empty structs
appear, and zero values vanish.
"""

from collections.abc import Callable
from typing import Any

from lahar_api.durations import parse_duration
from lahar_api.meta import Json
from lahar_api.quantities import parse_quantity

_RESOURCE_LISTS = frozenset(("requests", "limits", "overhead", "capability", "deserved", "resource", "capacity"))
_PARSERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("sizeLimit", "divisor"), parse_quantity),
    **dict.fromkeys(("timeout", "runningEstimate"), lambda text: round(parse_duration(str(text)), 9)),
}
# Their keys are the user's, so an entry counts even if its value is empty.
_MAPS = frozenset(("labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes", "options", "plugins"))
_STRUCTS = frozenset(("metadata", "template", "spec", "resources", "podAffinityTerm", "preference", "guarantee"))
# Fields that are no pointers in Go, so that their zero is their absence. In others it differs: a `runAsUser` of 0.
_PLAIN_SCALARS = frozenset(
    (
        *("hostNetwork", "hostPID", "hostIPC", "readOnly", "stdin", "stdinOnce", "tty"),
        *("sslEnabled", "chapAuthDiscovery", "chapAuthSession", "partition", "hostPort", "generation"),
        *("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"),
        *("replicas", "maxRetry", "minPartitions"),
    )
)
# Pointers to text. An empty `storageClassName` asks for no class, and an absent one for the default class.
_OPTIONAL_TEXTS = frozenset(("storageClassName", "volumeAttributesClassName", "timeZone"))


def with_stored_spelling(document: Json, stored: Json) -> Json:
    """Return the updated object, with each value of its spec that has not changed written as it is stored."""
    if "spec" not in document or "spec" not in stored:
        return document
    return {**document, "spec": _respelled(document["spec"], stored["spec"], "spec")}


def _respelled(new: Any, old: Any, field: str) -> Any:
    if new == old or (field in _PARSERS and _parse_equal(_PARSERS[field], new, old)):
        return old
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [_respelled(*pair, "") for pair in zip(new, old, strict=True)]
    if not (isinstance(new, dict) and isinstance(old, dict)) or field in _MAPS:
        return new
    if field in _RESOURCE_LISTS:
        return new | {name: old[name] for name in new if _parse_equal(parse_quantity, new[name], old.get(name))}
    fields: Json = {}
    for name in new | old:
        if _is_absent(new.get(name), name) and _is_absent(old.get(name), name):
            fields |= {name: old[name]} if name in old else {}
        elif name in new:
            fields[name] = _respelled(new[name], old.get(name), name)
    return fields


def _is_absent(value: Any, field: str) -> bool:
    """Whether Go reads the value as it reads no value."""
    if isinstance(value, dict):
        if field in _STRUCTS:
            return all(_is_absent(part, name) for name, part in value.items())
        return not value and (field in _MAPS or field in _RESOURCE_LISTS)
    if value == "":
        return field not in _OPTIONAL_TEXTS
    if field == "divisor" and _parse_equal(parse_quantity, value, 0):
        return True
    return value in (None, []) or (value == 0 and field in _PLAIN_SCALARS)


def _parse_equal(parse: Callable[[Any], object], one: Any, other: Any) -> bool:
    try:
        return parse(one) == parse(other)
    except ValueError:
        return False
