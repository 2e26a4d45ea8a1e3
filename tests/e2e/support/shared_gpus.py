"""Nodes with shared cards, and tasks that ask for parts of them."""

from lahar_api import shared_gpus
from lahar_api.shared_gpus import Card
from lahar_sandbox.device_plugin import registered
from tests.e2e.support import objects


def shared_node(name, *sizes, slots=10, model="NVIDIA-Tesla T4", **fields):
    """A size is in MiB, and its card is called `<node>-<position>`. A `Card` stands for itself."""
    cards = (
        each if isinstance(each, Card) else Card(f"{name}-{at}", slots, each, model) for at, each in enumerate(sizes)
    )
    return registered(objects.node(name, **{"cpu": 64} | fields), tuple(cards))


def sharing(memory=None, cards=1, cores=None, percentage=None, name="main"):
    """A container."""
    limits = {
        shared_gpus.NUMBER: cards,
        shared_gpus.MEMORY: memory,
        shared_gpus.CORES: cores,
        shared_gpus.MEMORY_PERCENTAGE: percentage,
    }
    container = objects.container(name=name)
    container["resources"]["limits"] = {key: str(amount) for key, amount in limits.items() if amount}
    return container


def shared_job(name, replicas=1, *containers, annotations=None, pod=None, **spec):
    pod = {"containers": list(containers)} | (pod or {})
    return objects.job(name, objects.task("w", replicas, pod=pod, annotations=annotations), **spec)
