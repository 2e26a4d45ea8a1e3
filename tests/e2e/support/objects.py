"""Objects in a line each. Keywords that a builder does not name go into the spec, spelt as in YAML."""

import time

import yaml

from lahar_api import keys, kinds
from lahar_api.meta import timestamp
from lahar_sandbox import nodes, pod_life
from lahar_sandbox.nodes import hyper_node as _hyper_node

GPU = "nvidia.com/gpu"


def _object(kind, name, labels=None, annotations=None, namespace=None, **fields):
    metadata = _given(name=name, namespace=namespace, labels=labels, annotations=annotations)
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}


def _given(**fields):
    return {key: value for key, value in fields.items() if value is not None}


def amounts(cpu=None, memory=None, gpu=None, **others):
    return {name: str(amount) for name, amount in _given(cpu=cpu, memory=memory, **{GPU: gpu}, **others).items()}


def simulated(run_time=None, exit_code=None, start_delay=None, stop_delay=None):
    """Pod annotations. Times are durations such as "0.5s", or "forever". Without them a pod runs until `finish`."""
    script = {
        pod_life.RUN_TIME: run_time,
        pod_life.EXIT_CODE: exit_code,
        pod_life.START_DELAY: start_delay,
        pod_life.STOP_DELAY: stop_delay,
    }
    return {key: str(value) for key, value in _given(**script).items()}


def node(name, cpu=4, memory="256Gi", gpu=None, pods=110, labels=None, **spec):
    return nodes.node(name, amounts(cpu, memory, gpu, pods=pods), labels or {}) | {"spec": spec}


def hyper_node(name, tier, *members, tier_name=""):
    return _hyper_node(name, tier, members, tier_name)


def container(cpu=1, memory=None, gpu=None, **fields):
    resources = {"requests": amounts(cpu, memory, gpu), "limits": amounts(gpu=gpu)}
    return {"name": "main", "image": "busybox", "resources": resources} | fields


def template(cpu=1, memory=None, gpu=None, labels=None, annotations=None, **spec):
    return {
        "metadata": _given(labels=labels, annotations=annotations),
        "spec": {"restartPolicy": "Never", "containers": [container(cpu, memory, gpu)]} | spec,
    }


def task(name, replicas=1, cpu=1, memory=None, gpu=None, pod=None, labels=None, annotations=None, **fields):
    """`pod` adds to the pods' spec; `labels` and `annotations` are the pods' too."""
    pods = template(cpu, memory, gpu, labels, annotations, **(pod or {}))
    return {"name": name, "replicas": replicas, "template": pods} | fields


def job(name, *tasks, labels=None, annotations=None, namespace=None, **spec):
    return _object(kinds.JOB, name, labels, annotations, namespace, spec={"tasks": list(tasks)} | spec)


def pod(name, cpu=1, memory=None, gpu=None, group=None, labels=None, annotations=None, namespace=None, **spec):
    annotations = _given(**{keys.GROUP_NAME: group}) | (annotations or {})
    spec = template(cpu, memory, gpu, **{"schedulerName": keys.SCHEDULER_NAME} | spec)["spec"]
    return _object(kinds.POD, name, labels, annotations, namespace, spec=spec)


def pod_group(name, labels=None, annotations=None, namespace=None, **spec):
    return _object(kinds.POD_GROUP, name, labels, annotations, namespace, spec=spec)


def queue(name, labels=None, annotations=None, **spec):
    return _object(kinds.QUEUE, name, labels, annotations, spec=spec)


def reservation(name, start_in, duration, now=None, labels=None, **spec):
    """It starts so many seconds from now, on the nodes with these labels."""
    start = f"{timestamp((time.time() if now is None else now) + start_in):%Y-%m-%dT%H:%M:%SZ}"
    selector = {} if labels is None else {"nodeSelector": {"matchLabels": labels}}
    return _object(kinds.RESERVATION, name, spec={"start": start, "duration": duration, **selector, **spec})


def priority_class(name, value, **fields):
    return _object(kinds.PRIORITY_CLASS, name, value=value, **fields)


def command(action, target):
    """The target is a Job or Queue as the API server returned it."""
    owner = {key: target[key] for key in ("apiVersion", "kind")}
    owner |= {key: target["metadata"][key] for key in ("name", "uid")}
    metadata = {"generateName": f"{action.lower()}-", "ownerReferences": [owner]}
    return _object(kinds.COMMAND, None, action=action, target=owner) | {"metadata": metadata}


def scheduler_conf(actions, *tiers, **more):
    """Each tier is a list of plugins: a name, or a mapping with a name and settings."""
    tiers = [{"plugins": [plugin if isinstance(plugin, dict) else {"name": plugin} for plugin in t]} for t in tiers]
    return yaml.safe_dump({"actions": actions, "tiers": tiers} | more)
