"""A busy cluster, played by the real controllers and scheduler in virtual time."""

from unittest import mock

from lahar_api.job_defaults import with_defaults
from lahar_api.kinds import CRON_JOB, HYPER_NODE, JOB, JOB_FLOW, JOB_TEMPLATE, NODE, POD, POD_GROUP, QUEUE, RESERVATION
from lahar_api.people import SUBMITTED_BY
from lahar_kube.store import Store
from tests.e2e.support.objects import amounts, hyper_node, job, node, queue, reservation, simulated, task
from tests.unit.dashboard.scene import cron_job, document, fill, flow, kind_of, with_metadata
from tests.unit.together.process import Link
from tests.unit.together.world import World

HOUR = 3600
_ONE_RACK = {"mode": "hard", "highestTierAllowed": 1}
_SHOWN = JOB, POD_GROUP, POD, QUEUE, NODE, HYPER_NODE, JOB_FLOW, CRON_JOB, RESERVATION


def _training(name, team, person, pods, gpu=8, hours=None, script=None, pod=None, **spec):
    spec |= {"runningEstimate": f"{hours}h"} if hours else {}
    workers = task("worker", pods, 8 * gpu, f"{96 * gpu}Gi", gpu, pod, annotations=script)
    return with_defaults(job(name, workers, annotations={SUBMITTED_BY: person}, queue=team, **spec), "volcano")


def _step(name, **keywords):
    return document(JOB_TEMPLATE, name, spec=_training(name, "product", "", 1, 1, **keywords)["spec"])


def _racks():
    for rack in range(1, 5):
        names = [f"gpu-{rack}{slot}" for slot in range(1, 9)]
        labels = {"rack": str(rack), "nvidia.com/gpu.product": "NVIDIA-H100" if rack < 3 else "NVIDIA-A100"}
        yield from (node(name, 96, "1Ti", 8, labels=labels, unschedulable=name == "gpu-48") for name in names)
        yield hyper_node(f"rack-{rack}", 1, *names, tier_name="rack")
    yield from (hyper_node(f"spine-{n}", 2, f"rack-{2 * n - 1}", f"rack-{2 * n}", tier_name="spine") for n in (1, 2))


def _reservations(now):
    now -= now % HOUR
    yield reservation("new-switches", 48 * HOUR, "6h", now, {"rack": "3"})
    yield reservation("paper-deadline", 24 * HOUR, "36h", now, {"rack": "1"}, queues=["vision"], nodeCount=6)


_QUEUES = [
    queue("research", parent="root", weight=3, capability=amounts(gpu=208)),
    queue("language", parent="research", weight=2),
    queue("vision", parent="research", weight=1, capability=amounts(gpu=48), guarantee={"resource": amounts(gpu=48)}),
    queue("product", parent="root", weight=1),
]
_STEPS = [
    _step("export", script=simulated(run_time="2m")),
    _step("evaluate", hours=2),
    _step("quantize", script=simulated(run_time="2m")),
    _step("publish"),
]
_CRASHING = {"script": simulated(run_time="2m", exit_code=1), "pod": {"restartPolicy": "OnFailure"}}
_RELEASE = flow("release", export=[], evaluate=["export"], quantize=["export"], publish=["evaluate", "quantize"])
_ARRIVALS = [
    with_metadata(cron_job("reindex", "0 3 * * *", "product"), annotations={SUBMITTED_BY: "carol"}),
    _training("tokenize-corpus", "language", "alice", 2, 1, script=simulated(run_time="3m")),
    _training("detector-ablation", "vision", "bob", 1, 4, script=simulated(run_time="4m", exit_code=137)),
    _training("pretrain-70b", "language", "alice", 8, hours=20, networkTopology=_ONE_RACK),
    _training("segmenter", "vision", "bob", 5, hours=2, networkTopology=_ONE_RACK),
    _training("ranker-nightly", "product", "carol", 7, 3, hours=8),
    with_metadata(_RELEASE, annotations={SUBMITTED_BY: "carol"}),
    _training("reward-model", "language", "dave", 6, hours=14, networkTopology=_ONE_RACK),
    _training("embeddings", "product", "carol", 3, 6, hours=1, **_CRASHING),
    _training("finetune-13b", "language", "alice", 6, hours=12, networkTopology=_ONE_RACK),
    _training("video-diffusion", "vision", "bob", 3, hours=16),
]


def busy_afternoon():
    """Return the store, and the time at which it stands."""
    events, serve = [], Link._serve

    def keep_events(link, method, path, body):
        if method == "POST" and path.endswith("/events"):
            events.append(body | {"apiVersion": "v1", "kind": "Event"})
        return serve(link, method, path, body)

    world = World("recommended")
    with mock.patch.object(Link, "_serve", keep_events):
        try:
            for kind, names in (NODE, ("a", "b", "c")), (QUEUE, ("left", "right", "team")):
                for name in names:
                    world.objects.delete(kind, name)
            for each in (*_racks(), *_QUEUES, *_STEPS, *_reservations(world.clock.now()), *_ARRIVALS):
                world.objects.create(kind_of(each), each)
                world.clock.advance(240 if each in _ARRIVALS else 0.01)
            world.clock.advance(600)
            typed = (
                {"apiVersion": k.api_version, "kind": k.name} | each for k in _SHOWN for each in world.objects.all(k)
            )
            return fill(Store(), *typed, *events), world.clock.now()
        finally:
            world.close()
