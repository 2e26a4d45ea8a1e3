"""What a step of a JobFlow runs: its template's spec, with its patch merged in as kubectl would."""

from typing import Any

from lahar_api.job import JobSpec, default_task_name
from lahar_api.meta import Json, to_json

DIRECTIVE = "$patch"

# Lists whose entries are matched by a key, by the field that holds them. Any other list is replaced.
_MERGE_KEYS = {
    **dict.fromkeys(("tasks", "containers", "initContainers", "env", "imagePullSecrets"), "name"),
    **dict.fromkeys(("resourceClaims", "schedulingGates", "volumes"), "name"),
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
    "ports": "containerPort",
    "hostAliases": "ip",
    "topologySpreadConstraints": "topologyKey",
}
_JOB_MERGE_KEYS = {"tasks": "name", "volumes": "mountPath"}
# Their entries have one source, such as `value` or `valueFrom`, so a merged one would have two.
_REPLACED_ENTRIES = ("env", "volumes")


def patched(spec: JobSpec, patch: Json) -> Json:
    """A null is an absent field, as Go clients write it. `$patch: delete` removes, and `$patch: replace` replaces."""
    base = to_json(spec)
    for position, task in enumerate(base.get("tasks", ())):
        task.setdefault("name", default_task_name(position))
    return _merged_map(base, patch, _JOB_MERGE_KEYS)


def _merged_map(base: object, patch: Json, merge_keys: dict[str, str] = _MERGE_KEYS) -> Json:
    merged = dict(base) if isinstance(base, dict) and _directive(patch) != "replace" else {}
    for field, value in patch.items():
        if value is None or (field, value) == (DIRECTIVE, "replace"):
            continue
        if _directive(value) == "delete":
            merged.pop(field, None)
        elif isinstance(value, dict):
            merged[field] = _merged_map(merged.get(field), value)
        elif isinstance(value, list):
            merged[field] = _merged_list(merged.get(field), value, merge_keys.get(field), field in _REPLACED_ENTRIES)
        else:
            merged[field] = value
    return merged


def _merged_list(base: object, patch: list[Any], key: str | None, replaces_entries: bool) -> list[Any]:
    """Entries keep their places, and new ones go last."""
    entries = [entry for entry in patch if entry != {DIRECTIVE: "replace"}]
    merged = list(base) if isinstance(base, list) and key and len(entries) == len(patch) else []
    places = {name: place for place, entry in enumerate(merged) if (name := _name(entry, key)) is not None}
    removed = set()
    for entry in entries:
        name = _name(entry, key)
        if name is not None and _directive(entry) == "delete":
            removed.add(places.get(name))
        elif name is not None and name in places:
            merged[places[name]] = _merged_map(None if replaces_entries else merged[places[name]], entry)
        else:
            merged.append(_merged_map(None, entry) if isinstance(entry, dict) else entry)
    return [entry for place, entry in enumerate(merged) if place not in removed]


def _name(entry: object, key: str | None) -> str | int | None:
    name = entry.get(key) if isinstance(entry, dict) else None
    return name if isinstance(name, str | int) else None


def _directive(value: object) -> object:
    return value.get(DIRECTIVE) if isinstance(value, dict) else None
