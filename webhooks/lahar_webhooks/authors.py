"""On whose behalf a request comes, and the annotations that record it."""

import json
import time
from typing import NamedTuple

import msgspec

from lahar_api.findings import Finding, readable
from lahar_api.keys import AUTOMATIC_GROUP_PREFIX
from lahar_api.kinds import CRON_JOB, JOB, JOB_FLOW, POD_GROUP, Kind
from lahar_api.meta import Json, Object, ObjectMeta, key_of, to_json
from lahar_api.people import HELD_BY, SUBMITTED_BY, SUBMITTER_GROUPS, groups_of_namespace
from lahar_kube.client import Client
from lahar_webhooks.reviews import Request, UserInfo, Verdict

WORKFLOWS = (CRON_JOB, JOB_FLOW)

_SERVICE_ACCOUNT = "system:serviceaccount:"
_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
_SELF_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_TRUSTED_SECONDS = 60


class Author(NamedTuple):
    name: str  # Empty where the namespace stands in.
    groups: tuple[str, ...]
    is_operator: bool = False  # Lahar makes the object, for a workflow or for plain pods.


class Authors:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._trusted_until: dict[str, float] = {}

    async def of(self, request: Request, kind: Kind[Object]) -> Author:
        """Anyone can write an owner reference, so it counts only from a controller."""
        user, meta = request.user_info, metadata_of(request.document)
        stand_in = groups_of_namespace(request.namespace)
        is_automatic = kind is POD_GROUP and meta.name == AUTOMATIC_GROUP_PREFIX + meta.controller_uid
        if is_automatic and await self._is_operator(user):
            return Author("", stand_in, is_operator=True)
        if meta.owner_references and not request.old_object:
            workflow = next((each for each in WORKFLOWS if each.is_target_of(meta.controller)), None)
            if kind is JOB and workflow and meta.controller and await self._is_operator(user):
                owner = await self._client.read(workflow, key_of(request.namespace, meta.controller.name))
                notes = owner.metadata.annotations if owner and owner.metadata.uid == meta.controller_uid else {}
                return Author(notes.get(SUBMITTED_BY, ""), _groups_in(notes) or stand_in, is_operator=True)
            if user.username.startswith(_SERVICE_ACCOUNT):
                return Author("", stand_in)
        if (
            request.old_object
            and kind is POD_GROUP
            and not metadata_of(request.old_object).annotations.get(SUBMITTED_BY)
        ):
            return Author("", stand_in)  # As the scheduler will judge it.
        return Author(user.username, user.groups)

    async def _is_operator(self, user: UserInfo) -> bool:
        """It may write the status of Jobs, and is a service account or the user that the webhooks themselves are."""
        name = user.username
        if time.monotonic() < self._trusted_until.get(name, 0):
            return True
        if not name.startswith(_SERVICE_ACCOUNT):
            review = msgspec.json.decode(await self._client.request("POST", _SELF_REVIEWS, {}), type=Json)
            if review["status"]["userInfo"].get("username") != name:
                return False
        needed = {"verb": "patch", "group": JOB.group, "resource": JOB.plural, "subresource": "status"}
        if trusted := await is_allowed(self._client, user, needed):
            self._trusted_until[name] = time.monotonic() + _TRUSTED_SECONDS
        return trusted


async def is_allowed(client: Client, user: UserInfo, attributes: Json) -> bool:
    spec = to_json(user) | {"user": user.username, "resourceAttributes": attributes}
    spec.pop("username", None)
    review = msgspec.json.decode(await client.request("POST", _ACCESS_REVIEWS, {"spec": spec}), type=Json)
    return bool(review["status"]["allowed"])


def metadata_of(document: Json) -> ObjectMeta:
    return readable(document.get("metadata"), ObjectMeta) or ObjectMeta()


def stamped(document: Json, stored: Json | None, kind: Kind[Object], author: Author) -> Verdict:
    """Put the true values in place of those given. Refusing instead would stop a file that was exported."""
    given = metadata_of(document).annotations
    before = metadata_of(stored).annotations if stored else {}
    submitter = before.get(SUBMITTED_BY, "") if stored else author.name
    true = {SUBMITTED_BY: submitter, SUBMITTER_GROUPS: ""}
    if kind in WORKFLOWS:
        speaks = submitter and submitter == author.name
        true[SUBMITTER_GROUPS] = json.dumps(sorted(author.groups)) if speaks else before.get(SUBMITTER_GROUPS, "")
    if kind is JOB and HELD_BY in given and given[HELD_BY] != before.get(HELD_BY):
        true[HELD_BY] = author.name or metadata_of(document).namespace
    notes = {key: value for key, value in (given | true).items() if value or key not in true}
    if notes == given:
        return Verdict(mutated=document)
    findings = []
    if given.get(SUBMITTED_BY, submitter) != submitter and not author.is_operator:
        message = f"Lahar writes this, and it stays {submitter or 'unset'}"
        findings.append(Finding(f"metadata.annotations[{SUBMITTED_BY}]", message, warning=True))
    return Verdict(findings, document | {"metadata": document.get("metadata", {}) | {"annotations": notes}})


def _groups_in(notes: dict[str, str]) -> tuple[str, ...]:
    try:
        return msgspec.json.decode(notes.get(SUBMITTER_GROUPS, "[]"), type=tuple[str, ...])
    except ValueError:
        return ()
