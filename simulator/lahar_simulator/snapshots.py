"""The snapshot format, and what is left out of it."""

from datetime import datetime

import msgspec
import yaml
from msgspec.structs import replace

from lahar_api.devices import DeviceClass, ResourceClaim, ResourceClaimSpec, ResourceClaimTemplate, TemplateSpec
from lahar_api.errors import UserError
from lahar_api.job import Job
from lahar_api.job_status import JobState, JobStatus
from lahar_api.meta import Json, Object, to_json
from lahar_api.node import Node
from lahar_api.pod import ContainerStatus, Pod, Waiting, pod_from_template
from lahar_api.quantities import parse_amounts
from lahar_api.requests import pod_requests
from lahar_api.shared_gpus import REQUEST_ANNOTATIONS
from lahar_api.yaml_text import yaml_document
from lahar_scheduler.scheduler import OBSERVED_KINDS

FORMAT = "lahar-snapshot"
VERSION = 1

_KINDS = {kind.resource: kind for kind in OBSERVED_KINDS}
_KNOWN_ANNOTATIONS = (
    *("volcano.sh/", "scheduling.volcano.sh/", "scheduling.k8s.io/", "lahar.sh/", "sla-waiting-time"),
    *("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/"),
    *REQUEST_ANNOTATIONS,
)
_SECRET_SETTINGS = ("metrics", "extender.")


class Snapshot(msgspec.Struct, frozen=True):
    time: datetime
    configuration: str | None
    objects: list[Object]


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


class _Stored(_Header, kw_only=True):
    time: datetime
    configuration: str | None = None
    objects: dict[str, list[msgspec.Raw]]


def encode(snapshot: Snapshot) -> bytes:
    objects = {
        name: [redacted(obj) for obj in snapshot.objects if type(obj) is kind.model] for name, kind in _KINDS.items()
    }
    # Without the newer kinds that it has none of, an earlier release can still open it.
    objects = {name: found for name, found in objects.items() if found or not _KINDS[name].if_absent}
    configuration = _without_credentials(snapshot.configuration) if snapshot.configuration else snapshot.configuration
    header = {"format": FORMAT, "version": VERSION, "time": snapshot.time, "configuration": configuration}
    return msgspec.json.encode(header | {"objects": objects}) + b"\n"


def is_snapshot(text: str) -> bool:
    return text.lstrip().startswith("{") and f'"{FORMAT}"' in text


def decode(text: str, file: str) -> Snapshot:
    try:
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT:
            raise UserError(f"{file} is not a snapshot; make one with `lahar snapshot`")
        if header.version != VERSION:
            raise UserError(f"{file} is a snapshot of version {header.version}, and this Lahar reads only {VERSION}")
        stored = msgspec.json.decode(text, type=_Stored)
        if unknown := stored.objects.keys() - _KINDS.keys():
            raise UserError(f"{file} holds {', '.join(sorted(unknown))}, which this Lahar does not know")
        objects = [
            msgspec.json.decode(raw, type=_KINDS[name].model)
            for name, all_of in stored.objects.items()
            for raw in all_of
        ]
    except msgspec.DecodeError as error:
        raise UserError(f"{file} is not a whole snapshot: {error}") from error
    if invalid := next(filter(None, map(validate_amounts, objects)), None):
        raise UserError(f"{file}: {invalid}")
    return Snapshot(stored.time, stored.configuration, objects)


def validate_amounts(obj: Object) -> str:
    """The API server stores no such Node or Pod, but a file may hold one."""
    try:
        if isinstance(obj, Node):
            parse_amounts(obj.status.allocatable)
        elif isinstance(obj, Pod):
            pod_requests(obj)
    except ValueError as error:
        return f"{type(obj).__name__} {obj.key}: {error}"
    return ""


def redacted(obj: Object) -> Object:
    """The models hold only what Lahar reads. Of that, drop what is free text or stored as it was written."""
    obj = replace(obj, metadata=replace(obj.metadata, annotations=_known(obj.metadata.annotations)))
    if isinstance(obj, Pod):
        conditions = tuple(replace(condition, message="") for condition in obj.status.conditions)
        pod_status = replace(
            obj.status,
            message="",
            conditions=conditions,
            container_statuses=tuple(map(_without_message, obj.status.container_statuses)),
            init_container_statuses=tuple(map(_without_message, obj.status.init_container_statuses)),
        )
        return replace(obj, status=pod_status)
    if isinstance(obj, Job):
        tasks = tuple(replace(task, template=_template(task.template)) for task in obj.spec.tasks)
        status = _as_the_scheduler_reads_it(obj.status)
        return replace(obj, spec=replace(obj.spec, tasks=tasks, plugins={}, volumes=()), status=status)
    return _without_driver_settings(obj)


def _as_the_scheduler_reads_it(status: JobStatus) -> JobStatus:
    return JobStatus(
        JobState(status.state.phase, status.state.reason),
        task_records=status.task_records,
        conditions=status.conditions,
        pending_actions=tuple(replace(each, cause="") for each in status.pending_actions),
        failed_nodes=status.failed_nodes,
    )


def _without_message(status: ContainerStatus) -> ContainerStatus:
    waiting = status.state.waiting
    return replace(status, state=replace(status.state, waiting=Waiting(waiting.reason))) if waiting else status


def _without_driver_settings(obj: Object) -> Object:
    def of_claim(spec: ResourceClaimSpec) -> ResourceClaimSpec:
        return ResourceClaimSpec(replace(spec.devices, config=()))

    match obj:
        case DeviceClass():
            return replace(obj, spec=replace(obj.spec, config=()))
        case ResourceClaimTemplate():
            return replace(obj, spec=TemplateSpec(of_claim(obj.spec.spec)))
        case ResourceClaim():
            given = obj.status.allocation
            allocation = replace(given, devices=replace(given.devices, config=())) if given else None
            return replace(obj, spec=of_claim(obj.spec), status=replace(obj.status, allocation=allocation))
    return obj


def _without_credentials(configuration: str) -> str | None:
    """Volcano's `metrics` section and its extender's arguments hold passwords and addresses. Lahar reads neither."""

    def cleaned(value: object) -> object:
        if isinstance(value, dict):
            return {key: cleaned(each) for key, each in value.items() if not str(key).startswith(_SECRET_SETTINGS)}
        return [cleaned(each) for each in value] if isinstance(value, list) else value

    try:
        return yaml.safe_dump(cleaned(yaml_document(configuration)), sort_keys=False)
    except ValueError:
        return None


def _template(template: Json) -> Json:
    try:
        pod = pod_from_template(template)
    except ValueError:
        return {}
    return to_json(Pod(replace(pod.metadata, annotations=_known(pod.metadata.annotations)), pod.spec))


def _known(annotations: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in annotations.items() if key.startswith(_KNOWN_ANNOTATIONS)}
