"""Finds a misspelt apiVersion or kind."""

from collections.abc import Iterator

from lahar_api.crds import RESOURCES
from lahar_api.findings import Finding, FindingType
from lahar_api.meta import Json
from lahar_api.wording import did_you_mean

_KINDS = [resource.kind for resource in RESOURCES]


def identity_findings(body: Json) -> Iterator[Finding]:
    """Catch an object that is meant to be Lahar's, and would otherwise be skipped as another kind."""
    version, name = body.get("apiVersion"), body.get("kind")
    if not (version and name):
        if version or name or "metadata" in body:
            yield Finding("kind" if version else "apiVersion", "required, but missing", type=FindingType.REQUIRED)
        return
    version = str(version)
    if any((kind.api_version, kind.name) == (version, name) for kind in _KINDS):
        return
    if namesake := next((kind for kind in _KINDS if kind.name == name), None):
        misspelt = "k8s.io" not in version and did_you_mean(version, [namesake.api_version])
        if "volcano" in version or misspelt or (version == "batch/v1" and _has_tasks(body)):
            yield Finding("apiVersion", f"{version} has no such {name}; did you mean {namesake.api_version}?")
    elif served := [kind.name for kind in _KINDS if kind.api_version == version]:
        yield Finding("kind", f"{version} has no kind {name}{did_you_mean(name, served)}")


def _has_tasks(body: Json) -> bool:
    match body:
        case {"spec": {"tasks": _} | {"jobTemplate": {"spec": {"tasks": _}}}}:
            return True
    return False
