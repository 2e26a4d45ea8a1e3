"""Have the API server check a job's templates and claims, so that the rules are those of its own version.

Each is sent inside a PodTemplate, which needs no quota or service account and is never stored.
"""

import asyncio
import hashlib
import re
from collections import OrderedDict
from contextlib import nullcontext
from dataclasses import replace
from weakref import WeakValueDictionary

import msgspec

from lahar_api.findings import Finding, FindingType
from lahar_api.job import JobSpec
from lahar_api.kinds import POD_TEMPLATE
from lahar_api.meta import Json
from lahar_kube.client import Client, path_of, typed
from lahar_kube.errors import ApiError
from lahar_webhooks.jobs.bulk_lane import AT_ONCE, BulkLane
from lahar_webhooks.shared_tasks import start_shared

_REMEMBERED = 32_768
_FEW = 8  # An object with more new templates than this has them checked in the bulk lane.
_MOST_REFUSED = 50  # A refusal shows no more.
_AT_ONCE = 16  # For each namespace: a webhook of its own may hang on a PodTemplate.
_CLAIM_PATH = "template.spec.volumes[0].ephemeral.volumeClaimTemplate.spec"
_ANY_CONTAINER = {"name": "check", "image": "check"}
_UNKNOWN_FIELD = re.compile(r'unknown field "(.*?)"(?:, |$)')
_WRONG_TYPE = re.compile(r"cannot unmarshal (.*) into Go struct field \w+\.(\S+) of type (\S+)")


class DryRuns:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._accepted: OrderedDict[bytes, list[Finding]] = OrderedDict()  # With their unknown fields.
        self._bulk = BulkLane()
        self._under_way: dict[tuple[str, bytes], asyncio.Task[list[Finding]]] = {}

    async def findings(self, namespace: str, spec: JobSpec) -> list[Finding]:
        templates = [task.template for task in spec.tasks]
        claims = {at: volume.volume_claim for at, volume in enumerate(spec.volumes) if volume.volume_claim is not None}
        results = await self._check_all(namespace, [*templates, *map(_pod_with_claim, claims.values())])
        findings = [
            # Clients look for the task in this spelling too.
            replace(
                each,
                path=f"spec.tasks[{position}].{each.path}",
                message=f"{each.message} (spec.task[{position}].template)",
            )
            for position, result in enumerate(results[: len(templates)])
            for each in result
        ]
        for position, result in zip(claims, results[len(templates) :], strict=True):
            for each in result:
                within = each.path.removeprefix(_CLAIM_PATH) if each.path.startswith(_CLAIM_PATH) else ""
                findings.append(replace(each, path=f"spec.volumes[{position}].volumeClaim{within}"))
        return findings

    async def metadata_findings(self, namespace: str, metadata: Json) -> list[Finding]:
        """Check labels and annotations that are not yet those of any object."""
        marks = {field: metadata[field] for field in ("labels", "annotations") if metadata.get(field)}
        if not marks:
            return []
        (result,) = await self._check_all(namespace, [{"metadata": marks, "spec": {"containers": [_ANY_CONTAINER]}}])
        return [replace(each, path=each.path.removeprefix("template.")) for each in result]

    async def _check_all(self, namespace: str, templates: list[Json]) -> list[list[Finding]]:
        digests = [hashlib.sha256(msgspec.json.encode(each, order="deterministic")).digest() for each in templates]
        results: dict[bytes, list[Finding]] = {}
        new: dict[bytes, Json] = {}
        for digest, template in zip(digests, templates, strict=True):
            if digest in self._accepted:
                self._accepted.move_to_end(digest)
                results[digest] = self._accepted[digest]
            else:
                new[digest] = template
        left, in_bulk, refused = iter(new.items()), len(new) > _FEW, 0

        async def work() -> None:
            nonlocal refused
            for digest, template in left:
                async with self._bulk.turn(namespace) if in_bulk else nullcontext():
                    results[digest] = await self._shared_check(namespace, digest, template)
                refused += not _is_usable(results[digest])
                if refused >= _MOST_REFUSED:
                    return

        # A review that runs out of time leaves no work behind, and the next one goes on from what is remembered.
        workers = [asyncio.create_task(work()) for _ in range(AT_ONCE if in_bulk else len(new))]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
        return [results.get(digest, []) for digest in digests]

    async def _shared_check(self, namespace: str, digest: bytes, template: Json) -> list[Finding]:
        if digest in self._accepted:
            return self._accepted[digest]
        if (namespace, digest) not in self._under_way:
            self._under_way[namespace, digest] = start_shared(self._check(namespace, digest, template))
        return await asyncio.shield(self._under_way[namespace, digest])

    async def _check(self, namespace: str, digest: bytes, template: Json) -> list[Finding]:
        """Refusals are not remembered: they may come from a policy of this one namespace."""
        try:
            async with self._slots.setdefault(namespace, asyncio.Semaphore(_AT_ONCE)):
                error = await self._dry_run(namespace, template, "Strict")
                findings = findings_in(error) if error else []
                if error and "strict decoding error" in error.message:
                    # An unknown field ends the check early, and hides what else is wrong.
                    error = await self._dry_run(namespace, template, "Ignore")
                    findings += findings_in(error) if error else []
        finally:
            del self._under_way[namespace, digest]
        if _is_usable(findings) and len(findings) <= _FEW:
            self._accepted[digest] = findings
            if len(self._accepted) > _REMEMBERED:
                self._accepted.popitem(last=False)
        return findings

    async def _dry_run(self, namespace: str, template: Json, validation: str) -> ApiError | None:
        body = typed(POD_TEMPLATE, {"metadata": {"generateName": "lahar-check-"}, "template": template})
        params = {"dryRun": "All", "fieldValidation": validation}
        try:
            await self._client.request("POST", path_of(POD_TEMPLATE, namespace=namespace), body, params=params)
        except ApiError as error:
            if error.status not in (400, 422):
                raise
            return error
        return None


def _is_usable(findings: list[Finding]) -> bool:
    return all(each.type is FindingType.UNKNOWN_FIELD for each in findings)


def findings_in(error: ApiError) -> list[Finding]:
    """Read the API server's refusal of a PodTemplate. The paths start at `template`."""
    if causes := error.details.get("causes"):
        return [Finding(_path(cause.get("field", "")), cause.get("message", "")) for cause in causes]
    if unknown := _UNKNOWN_FIELD.findall(error.message):
        message = "unknown field; check its spelling and indentation"
        return [Finding(path, message, type=FindingType.UNKNOWN_FIELD) for path in unknown]
    if wrong := _WRONG_TYPE.search(error.message):
        return [Finding(_path(wrong[2]), f"expected {wrong[3]}, got {wrong[1]}")]
    return [Finding("template", error.message.rpartition("cannot be handled as a PodTemplate: ")[2])]


def _path(field: str) -> str:
    if field.startswith(("template.labels", "template.annotations")):
        return field.replace("template.", "template.metadata.", 1)
    return field if field.startswith("template") else "template"


def _pod_with_claim(claim: Json) -> Json:
    volume = {"name": "claim", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}
    return {"spec": {"containers": [_ANY_CONTAINER], "volumes": [volume]}}
