"""Checks a step's patch. The API server does not: the field is open, so that no defaults are put into it."""

from collections.abc import Iterator
from functools import cache

from jsonschema import Draft4Validator

from lahar_api.crds import schema_of
from lahar_api.findings import Finding, FindingType
from lahar_api.job import JobSpec
from lahar_api.kinds import JOB
from lahar_api.meta import Json
from lahar_api.steps import DIRECTIVE, patched


def patch_findings(patch: Json, path: str) -> Iterator[Finding]:
    if not patch:
        return
    merged = patched(JobSpec(), patch)
    for error in _validator().iter_errors(merged):
        finding_type = FindingType.UNKNOWN_FIELD if error.validator == "additionalProperties" else FindingType.INVALID
        yield Finding(path + error.json_path.removeprefix("$"), error.message, type=finding_type)
    yield from _leftovers(merged, path)


@cache
def _validator() -> Draft4Validator:
    return Draft4Validator(_partial(schema_of(JOB)["properties"]["spec"]))


def _partial(schema: Json) -> Json:
    """A patch may leave out any field, and may not make one up."""
    schema = {word: value for word, value in schema.items() if word != "required"}
    if "items" in schema:
        schema["items"] = _partial(schema["items"])
    if "properties" in schema:
        fields = {name: _partial(field) for name, field in schema["properties"].items()}
        schema |= {"properties": fields | {DIRECTIVE: {}}, "additionalProperties": False}
    return schema


def _leftovers(value: object, path: str) -> Iterator[Finding]:
    """Find what the merge could not act on."""
    if isinstance(value, dict):
        for field, item in value.items():
            if field == DIRECTIVE:
                yield Finding(path, f"{DIRECTIVE} must be replace, or delete in a map or an entry with its name")
            else:
                yield from _leftovers(item, f"{path}.{field}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            if path.endswith((".tasks", ".containers", ".initContainers")) and not _is_named(item):
                yield Finding(f"{path}[{index}].name", "is needed, to tell which one to patch")
            yield from _leftovers(item, f"{path}[{index}]")


def _is_named(entry: object) -> bool:
    return not isinstance(entry, dict) or "name" in entry
