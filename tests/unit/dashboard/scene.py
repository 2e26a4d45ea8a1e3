"""Stores for the dashboard to show. `busy_afternoon` is played by the real controllers and scheduler."""

from unittest import mock

from lahar_api.job_defaults import with_defaults
from lahar_api.kinds import HYPER_NODE, JOB, NODE, POD, POD_GROUP, QUEUE
from lahar_dashboard.events import EVENT
from lahar_kube.decoding import convert
from lahar_kube.store import Store
from tests.e2e.support.objects import amounts, hyper_node, job, node, queue, simulated, task
from tests.unit.together.process import Link
from tests.unit.together.world import World

KINDS = {kind.name: kind for kind in (JOB, POD_GROUP, POD, QUEUE, NODE, HYPER_NODE, EVENT)}
CREATED = "2027-01-15T08:00:00Z"
ONE_RACK = {"mode": "hard", "highestTierAllowed": 1}


def fill(store, *documents):
    for document in documents:
        kind = KINDS[document["kind"]]
        given = {"namespace": "ns" * kind.namespaced, "uid": f"uid-{document['metadata']['name']}"}
        metadata = given | {"creationTimestamp": CREATED} | document["metadata"]
        store.put(kind, convert(kind, document | {"metadata": metadata}))
    return store


def event(name, kind, about, uid="", **fields):
    involved = {"kind": kind, "name": about, "uid": uid}
    return {"kind": "Event", "metadata": {"name": name}, "involvedObject": involved, **fields}


def in_phase(document, phase, **state):
    return document | {"status": {"state": {"phase": phase, **state}}}


def _training(name, team, pods, gpu=8, hours=None, script=None, **spec):
    spec |= {"runningEstimate": f"{hours}h"} if hours else {}
    workers = task("worker", pods, 8 * gpu, f"{96 * gpu}Gi", gpu, annotations=script)
    return with_defaults(job(name, workers, queue=team, **spec), "volcano")


def _racks():
    for rack in range(1, 5):
        names = [f"gpu-{rack}{slot}" for slot in range(1, 9)]
        yield from (node(name, 96, "1Ti", 8, unschedulable=name == "gpu-48") for name in names)
        yield hyper_node(f"rack-{rack}", 1, *names, tier_name="rack")
    yield from (hyper_node(f"spine-{n}", 2, f"rack-{2 * n - 1}", f"rack-{2 * n}", tier_name="spine") for n in (1, 2))


_QUEUES = [
    queue("research", parent="root", weight=3, capability=amounts(gpu=208)),
    queue("language", parent="research", weight=2),
    queue("vision", parent="research", weight=1, capability=amounts(gpu=48)),
    queue("product", parent="root", weight=1),
]
_ARRIVALS = [
    _training("tokenize-corpus", "language", 2, 1, script=simulated(run_time="3m")),
    _training("detector-ablation", "vision", 1, 4, script=simulated(run_time="4m", exit_code=137)),
    _training("pretrain-70b", "language", 8, hours=9, networkTopology=ONE_RACK),
    _training("segmenter", "vision", 5, hours=2, networkTopology=ONE_RACK),
    _training("ranker-nightly", "product", 7, 3, hours=3),
    _training("reward-model", "language", 6, hours=5, networkTopology=ONE_RACK),
    _training("embeddings", "product", 3, 6, hours=1),
    _training("finetune-13b", "language", 6, hours=4, networkTopology=ONE_RACK),
    _training("video-diffusion", "vision", 3, hours=6),
]


def busy_afternoon():
    """Return the store, and the time at which it stands."""
    events, serve = [], Link._serve

    def keep_events(link, method, path, body):
        if method == "POST" and path.endswith("/events"):
            events.append(body | {"kind": "Event"})
        return serve(link, method, path, body)

    world = World("recommended")
    with mock.patch.object(Link, "_serve", keep_events):
        try:
            for kind, names in (NODE, ("a", "b", "c")), (QUEUE, ("left", "right", "team")):
                for name in names:
                    world.objects.delete(kind, name)
            for document in (*_racks(), *_QUEUES, *_ARRIVALS):
                world.objects.create(KINDS[document["kind"]], document)
                world.clock.advance(240 if document["kind"] == "Job" else 0.01)
            world.clock.advance(600)
            stored = [each for kind in KINDS.values() for each in world.objects.all(kind)]
            return fill(Store(), *stored, *events), world.clock.now()
        finally:
            world.close()
