"""Objects for the dashboard to show, as the API server would hold them."""

from datetime import datetime

import msgspec

from lahar_api import kinds
from lahar_api.meta import timestamp
from lahar_dashboard.choice import Choice
from lahar_dashboard.events import EVENT
from lahar_dashboard.gangs import BATCH_JOB
from lahar_dashboard.sight import Sight
from lahar_dashboard.state import State
from lahar_dashboard.usage import Accounts
from lahar_kube.decoding import convert
from lahar_kube.store import Store
from tests.e2e.support.objects import job, pod, task

KINDS = {
    (kind.api_version, kind.name): kind
    for kind in (*vars(kinds).values(), EVENT, BATCH_JOB)
    if isinstance(kind, kinds.Kind)
}
CREATED = "2027-01-15T08:00:00Z"
NOW = datetime.fromisoformat(CREATED).timestamp() + 3600


def kind_of(document):
    return KINDS[document["apiVersion"], document["kind"]]


def fill(store, *documents):
    for document in documents:
        kind = kind_of(document)
        given = {"namespace": "ns" * kind.namespaced, "uid": f"uid-{document['metadata']['name']}"}
        metadata = given | {"creationTimestamp": CREATED} | document["metadata"]
        store.put(kind, convert(kind, document | {"metadata": metadata}))
    return store


def store_of(*documents):
    return fill(Store(), *documents)


def looking_at(store, now=NOW, feeds=(), usage=None):
    """Return a function from a choice to the JSON that the page is sent."""
    state = State(store, lambda: Sight("cluster", "", feeds), Accounts(usage), lambda: now)
    return lambda **choice: msgspec.json.decode(msgspec.json.encode(state.view(Choice(**choice))))


def at(seconds):
    return timestamp(seconds).isoformat()


def document(kind, name, **fields):
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, **fields}


def event(name, kind, about, uid="", **fields):
    return document(EVENT, name, involvedObject={"kind": kind, "name": about, "uid": uid}, **fields)


def with_metadata(document, **fields):
    return document | {"metadata": document["metadata"] | fields}


def owned(document, owner):
    name = owner["metadata"]["name"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": f"uid-{name}"}
    return with_metadata(document, ownerReferences=[reference | {"controller": True}])


def in_phase(document, phase, reason="", message="", **status):
    state = {"phase": phase, "reason": reason, "message": message, "lastTransitionTime": CREATED}
    return document | {"status": {"state": state, **status}}


def running(name, *tasks, **spec):
    return in_phase(job(name, *(tasks or [task("w")]), **spec), "Running", running=1)


def ended(code, reason="Error", seconds_ago=5):
    return {"terminated": {"exitCode": code, "reason": reason, "finishedAt": at(NOW - seconds_ago)}}


def member(of, index=0, phase="Running", node="a", gpu=None, annotations=None, **container):
    """A pod of the Job's task `w`. The keywords that are left go into the status of its container."""
    made = pod(f"{of['metadata']['name']}-w-{index}", gpu=gpu, annotations=annotations, nodeName=node)
    return owned(made, of) | {"status": {"phase": phase, "containerStatuses": [{"name": "main", **container}]}}


def flow(name, **needs):
    steps = [{"name": step, "dependsOn": {"targets": after}} for step, after in needs.items()]
    return document(kinds.JOB_FLOW, name, spec={"flows": steps})


def cron_job(name, schedule, queue="default", **spec):
    template = {"spec": job("", task("w"), queue=queue)["spec"]}
    return document(kinds.CRON_JOB, name, spec={"schedule": schedule, "jobTemplate": template, **spec})
