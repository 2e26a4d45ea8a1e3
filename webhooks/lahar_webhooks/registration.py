"""The configurations that tell the API server when to call which webhook.

A call costs more than any rule does, so the API server itself sorts out the writes that need none.
"""

import base64
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from lahar_api.annotations import KEYS, PREFIX
from lahar_api.keys import HIERARCHY, HIERARCHY_WEIGHTS, JDB_MAX_UNAVAILABLE, JDB_MIN_AVAILABLE, QUEUE_GATE
from lahar_api.kinds import (
    COMMAND,
    CRON_JOB,
    HYPER_NODE,
    JOB,
    JOB_FLOW,
    JOB_TEMPLATE,
    POD,
    POD_GROUP,
    QUEUE,
    RESERVATION,
    Kind,
)
from lahar_api.meta import Json, Object
from lahar_api.people import HELD_BY, SUBMITTED_BY, SUBMITTER_GROUPS
from lahar_api.run_times import DEFAULT_MAX_RUN_TIME, MAX_RUN_TIME_CEILING
from lahar_webhooks.admission import Admission
from lahar_webhooks.commands import TARGETS, VERB
from lahar_webhooks.options import Options
from lahar_webhooks.reviews import Request, Verdict

NAME = "lahar"
SERVICE_NAME = "lahar-webhooks"
TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Url:
    base: str

    @property
    def host(self) -> str:
        return urlsplit(self.base).hostname or ""


@dataclass(frozen=True)
class Service:
    namespace: str
    name: str
    port: int = 443

    @property
    def host(self) -> str:
        return f"{self.name}.{self.namespace}.svc"


@dataclass(frozen=True)
class Webhook:
    kind: Kind[Object]
    verb: str
    handle: Callable[[Admission, Request], Awaitable[Verdict]]
    operations: tuple[str, ...]
    # In CEL. The webhook is called only if this holds.
    condition: str = ""

    @property
    def path(self) -> str:
        return f"/{self.kind.plural}/{self.verb}"

    @property
    def name(self) -> str:
        return f"{self.verb}{'-update' * (self.operations == ('UPDATE',))}.{self.kind.plural}.lahar.sh"


def _differs(*fields: str) -> str:
    return " || ".join(["oldObject == null", *(f"object.{field} != oldObject.{field}" for field in fields)])


def _annotation(key: str) -> str:
    return f"metadata.?annotations[?'{key}']"


def _sets_a_checked_key() -> str:
    """One whose value is parsed, or an unknown one under Lahar's prefix. Lahar's own records are neither."""
    parsed = json.dumps([name for name, key in KEYS.items() if key.parse is not str])
    others = json.dumps([name for name, key in KEYS.items() if key.parse is str])
    return (
        f"object.metadata.?annotations.orValue({{}}).exists(key, (key in {parsed}"
        f" || (key.startsWith('{PREFIX}') && !(key in {others})))"
        " && object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])"
    )


_SPEC_CHANGES = _differs("?spec")
_KEYS_CHANGE = _sets_a_checked_key()
_SPEC_OR_KEYS_CHANGE = f"{_SPEC_CHANGES} || {_KEYS_CHANGE}"
_STAMPS = tuple(map(_annotation, (SUBMITTED_BY, SUBMITTER_GROUPS)))
_HELD_ANEW = f"(object.{_annotation(HELD_BY)}.hasValue() && ({_differs(_annotation(HELD_BY))}))"
# Removing one of these can break a rule too.
_OF_THE_TREE = (HIERARCHY, HIERARCHY_WEIGHTS, DEFAULT_MAX_RUN_TIME, MAX_RUN_TIME_CEILING)
_QUEUE_CHANGES = f"{_differs('?spec', *map(_annotation, _OF_THE_TREE))} || {_KEYS_CHANGE}"
# A Job's group was judged with the Job, and is made again at each restart, even while the queue drains.
# Anyone can write an owner reference, so it counts only from a client that may write the status of Jobs.
_NOT_OF_A_JOB = (
    "!(object.metadata.?ownerReferences.orValue([])"
    f".exists(owner, owner.apiVersion == '{JOB.api_version}' && owner.kind == '{JOB.name}')"
    f" && authorizer.group('{JOB.group}').resource('{JOB.plural}').subresource('status').check('patch').allowed())"
)


def _author_lacks_right_to(kind: Kind[Object]) -> str:
    scope = ".namespace(request.namespace)" if kind.namespaced else ""
    target = f"authorizer.group('{kind.group}').resource('{kind.plural}'){scope}.name(object.target.name)"
    return f"object.target.kind == '{kind.name}' && !{target}.check('{VERB}').allowed()"


# So those who have the right can stop a job or close a queue even while the webhooks are away.
_DOUBTFUL_COMMAND = (
    f"has(object.target) && ({_differs('?action', '?target')}) && ({' || '.join(map(_author_lacks_right_to, TARGETS))})"
)


def webhooks(options: Options) -> list[Webhook]:
    create, update, write = ("CREATE",), ("UPDATE",), ("CREATE", "UPDATE")
    chosen = [
        # A condition costs the API server a copy of the object, and a new Job needs none.
        Webhook(JOB, "mutate", Admission.mutate_job, create),
        Webhook(JOB, "mutate", Admission.mutate_job, update, f"{_differs('?spec', *_STAMPS)} || {_HELD_ANEW}"),
        Webhook(JOB, "validate", Admission.validate_job, create),
        Webhook(JOB, "validate", Admission.validate_job, update, _SPEC_OR_KEYS_CHANGE),
        Webhook(COMMAND, "validate", Admission.validate_command, write, _DOUBTFUL_COMMAND),
        Webhook(QUEUE, "mutate", Admission.mutate_queue, write, _QUEUE_CHANGES),
        Webhook(QUEUE, "validate", Admission.validate_queue, write, _QUEUE_CHANGES),
        Webhook(QUEUE, "delete", Admission.delete_queue, ("DELETE",)),
        Webhook(POD_GROUP, "mutate", Admission.mutate_pod_group, create, _NOT_OF_A_JOB),
        Webhook(POD_GROUP, "mutate", Admission.mutate_pod_group, update, _differs(_annotation(SUBMITTED_BY))),
        Webhook(POD_GROUP, "validate", Admission.validate_pod_group, create, _NOT_OF_A_JOB),
        Webhook(
            POD_GROUP, "validate", Admission.validate_pod_group, update, f"({_SPEC_OR_KEYS_CHANGE}) && {_NOT_OF_A_JOB}"
        ),
        Webhook(HYPER_NODE, "validate", Admission.validate_hyper_node, write, _SPEC_CHANGES),
        Webhook(RESERVATION, "validate", Admission.validate_reservation, write, _SPEC_CHANGES),
        Webhook(CRON_JOB, "mutate", Admission.mutate_cron_job, write, _differs("?spec", *_STAMPS)),
        Webhook(CRON_JOB, "validate", Admission.validate_cron_job, write, _SPEC_OR_KEYS_CHANGE),
        Webhook(JOB_FLOW, "mutate", Admission.mutate_job_flow, write, _differs("?spec", *_STAMPS)),
        Webhook(JOB_FLOW, "validate", Admission.validate_job_flow, write, _SPEC_CHANGES),
        Webhook(JOB_TEMPLATE, "validate", Admission.validate_job_template, write, _SPEC_CHANGES),
    ]
    if options.admission_conf or options.queue_gate:
        asks_for_gate = f"object.{_annotation(QUEUE_GATE)}.hasValue()"
        chosen.append(
            Webhook(POD, "mutate", Admission.mutate_pod, create, "" if options.admission_conf else asks_for_gate)
        )
    if options.pods:
        ours = f"object.spec.schedulerName in {json.dumps(options.scheduler_names)}"
        annotated = " || ".join(
            f"object.{_annotation(key)}.hasValue()" for key in (JDB_MIN_AVAILABLE, JDB_MAX_UNAVAILABLE)
        )
        chosen.append(Webhook(POD, "validate", Admission.validate_pod, create, f"{ours} && ({annotated})"))
    return chosen


def configurations(address: Url | Service, authority: bytes, options: Options) -> list[Json]:
    """Return the MutatingWebhookConfiguration and the ValidatingWebhookConfiguration."""
    return [
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": NAME},
            "webhooks": [
                _entry(webhook, address, authority)
                for webhook in webhooks(options)
                if (webhook.verb == "mutate") == mutating
            ],
        }
        for kind, mutating in (("MutatingWebhookConfiguration", True), ("ValidatingWebhookConfiguration", False))
    ]


def _entry(webhook: Webhook, address: Url | Service, authority: bytes) -> Json:
    kind = webhook.kind
    target: Json
    # Lahar's own pods, and the cluster's, must be able to start while Lahar is down.
    spared = {"kube-system"}
    if isinstance(address, Url):
        target = {"url": address.base + webhook.path}
    else:
        service = {"namespace": address.namespace, "name": address.name, "port": address.port, "path": webhook.path}
        target = {"service": service}
        spared.add(address.namespace)
    entry: Json = {
        "name": webhook.name,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "timeoutSeconds": TIMEOUT_SECONDS,
        "clientConfig": {**target, "caBundle": base64.b64encode(authority).decode()},
        "rules": [
            {
                "apiGroups": [kind.group],
                "apiVersions": [kind.version],
                "resources": [kind.plural],
                "operations": list(webhook.operations),
            }
        ],
    }
    if webhook.condition:
        entry["matchConditions"] = [{"name": "needs-admission", "expression": webhook.condition}]
    if kind is POD:
        elsewhere = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": sorted(spared)}
        entry["namespaceSelector"] = {"matchExpressions": [elsewhere]}
    return entry
