"""The AdmissionReview that the API server sends, and the answer that it gets."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from lahar_api.findings import Finding, FindingType
from lahar_api.meta import Json, Model
from lahar_webhooks.patches import patch_between
from lahar_webhooks.spelling import with_stored_spelling

API_VERSION = "admission.k8s.io/v1"
_MOST_SHOWN = 50


class UserInfo(Model, frozen=True):
    username: str = ""
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, tuple[str, ...]] = {}


class WriteOptions(Model, frozen=True):
    field_validation: str = ""


class Request(Model, frozen=True):
    uid: str
    namespace: str = ""
    dry_run: bool = False
    object: Json | None = None
    old_object: Json | None = None
    name: str = ""
    user_info: UserInfo = UserInfo()
    options: WriteOptions | None = None

    @property
    def document(self) -> Json:
        """The object as it would be stored or, in a deletion, as it is."""
        return self.object or self.old_object or {}

    @property
    def respelled(self) -> Json:
        """The object with its unchanged values as they are stored, so that an old error reads as it did."""
        return with_stored_spelling(self.document, self.old_object or {})

    def is_refused_by(self, finding: Finding) -> bool:
        """As for Kubernetes' own kinds, an unknown field is an error only to a client that asks for that."""
        if finding.type is FindingType.UNKNOWN_FIELD and not (
            self.options and self.options.field_validation == "Strict"
        ):
            return False
        return not finding.warning


class Review(Model, frozen=True):
    request: Request


@dataclass(frozen=True)
class Verdict:
    findings: Sequence[Finding] = ()
    mutated: Json | None = None


def answer(request: Request, verdict: Verdict) -> Json:
    errors = [finding for finding in verdict.findings if request.is_refused_by(finding)]
    response: Json = {"allowed": not errors}
    if warnings := [finding for finding in verdict.findings if not request.is_refused_by(finding)]:
        response["warnings"] = _lines(warnings)
    if errors:
        response["status"] = {"code": 400, "reason": "BadRequest", "message": refusal(errors)}
    elif verdict.mutated and (patch := list(patch_between(request.object, verdict.mutated))):
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(msgspec.json.encode(patch)).decode()}
    return _review(request, response)


def try_again(request: Request, cause: str) -> Json:
    """Refuse in the way that makes Kubernetes' clients send the request again by themselves."""
    status = {"code": 429, "reason": "TooManyRequests", "details": {"retryAfterSeconds": 1}}
    return _review(request, {"allowed": False, "status": {**status, "message": f"{cause}; try again"}})


def _lines(findings: Sequence[Finding]) -> list[str]:
    shown = [str(finding) for finding in findings[:_MOST_SHOWN]]
    return [*shown, f"and {len(findings) - len(shown)} more"] if len(findings) > len(shown) else shown


def refusal(findings: Sequence[Finding]) -> str:
    if len(findings) == 1:
        return str(findings[0])
    return "\n* ".join([f"{len(findings)} problems:", *_lines(findings)])


def _review(request: Request, response: Json) -> Json:
    return {"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": {"uid": request.uid, **response}}
