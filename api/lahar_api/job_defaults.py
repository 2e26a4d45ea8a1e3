"""What is filled into a new Job, and kept in one that is applied again."""

from collections.abc import Collection

import msgspec

from lahar_api.findings import readable
from lahar_api.job import DEFAULT_MAX_RETRY, HOST_DNS_POLICY, Job, JobSpec, Task, default_task_name
from lahar_api.job_outline import outline_of
from lahar_api.keys import DEFAULT_QUEUE, SCHEDULER_NAME
from lahar_api.meta import Json, to_json
from lahar_api.plugins.arguments import with_implied


def with_defaults(job: Json, scheduler_name: str) -> Json:
    """A job that the schema will refuse is returned as it is, so that the refusal is about what its author wrote."""
    outline = outline_of(job)
    if not outline or (sizes := _sizes(outline.tasks)) is None:
        return job
    tasks = [
        _task_with(task, _task_defaults(position), size.minimum, HOST_DNS_POLICY)
        for position, (task, size) in enumerate(zip(outline.tasks, sizes, strict=True))
    ]
    defaults = {
        "queue": DEFAULT_QUEUE,
        "schedulerName": scheduler_name,
        "maxRetry": DEFAULT_MAX_RETRY,
        "minAvailable": sum(size.minimum for size in sizes),
    }
    return _with_spec(job, defaults, tasks=tasks, plugins=with_implied(outline.plugins))


def default_scheduler(names: Collection[str]) -> str:
    """Of the names that Lahar answers to, the one for a job that was stored without any."""
    return SCHEDULER_NAME if SCHEDULER_NAME in names else min(names)


def defaulted(job: Job, scheduler_name: str) -> Job:
    """Return a stored job as admission would have left it: it may have been stored while there were no webhooks."""
    spec = job.spec
    if spec.max_retry and spec.scheduler_name and all(task.name and task.max_retry for task in spec.tasks):
        return job  # Admission has seen it.
    filled = with_defaults({"spec": to_json(spec)}, scheduler_name)
    return msgspec.structs.replace(job, spec=msgspec.convert(filled["spec"], JobSpec))


def with_kept_defaults(job: Json, stored: Json) -> Json:
    """Put back what the webhook or the controller filled in, where an update leaves it out.

    A minimum that is put back is lowered to the replicas, so that a file without minimums can scale down.
    """
    new, old = outline_of(job), outline_of(stored)
    if not new or not old or len(new.tasks) != len(old.tasks):
        return job
    sizes, old_sizes = _sizes(new.tasks), _sizes(old.tasks)
    if sizes is None or old_sizes is None:
        return job
    tasks = []
    for position, (task, old_task) in enumerate(zip(new.tasks, old.tasks, strict=True)):
        old_minimum = old_sizes[position].min_available
        minimum = None if old_minimum is None else min(old_minimum, sizes[position].replicas)
        dns_policy = HOST_DNS_POLICY if _pod_spec(old_task).get("dnsPolicy") == HOST_DNS_POLICY else None
        tasks.append(_task_with(task, _held_by(old_task, _task_defaults(position)), minimum, dns_policy))
    kept = {
        **_held_by(stored["spec"], {"queue": DEFAULT_QUEUE, "maxRetry": DEFAULT_MAX_RETRY}),
        "schedulerName": stored["spec"].get("schedulerName"),
        "minAvailable": min(old.min_available, sum(size.replicas for size in sizes)),
    }
    plugins = {name: arguments for name, arguments in with_implied(new.plugins).items() if name in old.plugins}
    volumes = [
        _filled(volume, {"volumeClaimName": old_volume.get("volumeClaimName")}) if "volumeClaim" in volume else volume
        for volume, old_volume in zip(new.volumes, old.volumes, strict=False)
    ]
    volumes += new.volumes[len(volumes) :]
    return _with_spec(job, kept, tasks=tasks, plugins=plugins | new.plugins, volumes=volumes)


def _task_defaults(position: int) -> Json:
    return {"name": default_task_name(position), "maxRetry": DEFAULT_MAX_RETRY}


def _sizes(tasks: tuple[Json, ...]) -> list[Task] | None:
    counts = ("replicas", "minAvailable", "partitionPolicy")
    return readable([{key: task[key] for key in counts if key in task} for task in tasks], list[Task])


def _task_with(task: Json, defaults: Json, minimum: int | None, dns_policy: str | None) -> Json:
    filled = _filled(task, defaults)
    if minimum is not None:
        filled.setdefault("minAvailable", minimum)  # An explicit 0 stays.
    if (pod := _pod_spec(task)).get("hostNetwork") is True:
        filled["template"] = {**task["template"], "spec": _filled(pod, {"dnsPolicy": dns_policy})}
    return filled


def _pod_spec(task: Json) -> Json:
    match task:
        case {"template": {"spec": dict(spec)}}:
            return spec
    return {}


def _with_spec(job: Json, defaults: Json, **parts: object) -> Json:
    return {**job, "spec": _filled(job["spec"], defaults) | {name: part for name, part in parts.items() if part}}


def _filled(fields: Json, defaults: Json) -> Json:
    """Go clients cannot tell an absent field from an empty one, so both get the default."""
    return fields | {key: value for key, value in defaults.items() if value and fields.get(key) in (None, "", 0)}


def _held_by(fields: Json, defaults: Json) -> Json:
    return {key: value for key, value in defaults.items() if fields.get(key) == value}
