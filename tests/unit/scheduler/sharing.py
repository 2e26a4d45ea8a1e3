"""Short ways to write what the tests of shares and eviction have in common."""

from tests.e2e.support.objects import amounts, job, priority_class, queue, scheduler_conf, task
from tests.unit.scheduler.world import World

TREE = {"name": "capacity", "enableHierarchy": True}
CLASSES = {"low": 1, "middle": 5, "high": 9}


def conf(*plugins, actions="", **more):
    first = ["priority", "gang", "conformance", "pdb", "cdp"]
    return scheduler_conf(f"enqueue, allocate, backfill, {actions}", first, ["predicates", *plugins], **more)


def world_of(text, *objects, **options):
    return World(*map(priority_class, CLASSES, CLASSES.values()), *objects, conf=text, **options).run()


def cpu_queue(name, deserved=None, guarantee=None, capability=None, **spec):
    limits = {"deserved": amounts(deserved), "guarantee": {"resource": amounts(guarantee)}}
    return queue(name, capability=amounts(capability), **limits, **spec)


def gang(name, replicas=1, cpu=1, queue="default", priority="low", minimum=None, annotations=None, **more):
    """A job of one task, `w`. The other keywords are the task's."""
    tasks = task("w", replicas, cpu, minAvailable=replicas if minimum is None else minimum, **more)
    return job(name, tasks, queue=queue, priorityClassName=priority, annotations=annotations)


def elastic(name, replicas, cpu=1, queue="default", **more):
    return gang(name, replicas, cpu, queue, minimum=1, **more)
