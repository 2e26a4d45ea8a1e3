"""What would keep a job's plugins from working, found before the job is stored."""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from lahar_api.findings import Finding
from lahar_api.job import Job, Task
from lahar_api.limits import MAX_LABEL_LENGTH
from lahar_api.meta import DNS_LABEL, Model, without_nulls
from lahar_api.plugins import names
from lahar_api.plugins.arguments import Plugins, Ssh, read_plugins
from lahar_api.plugins.ssh_keys import public_key_of

_MAX_OBJECT_BYTES = 2**20  # Kubernetes' limit for a ConfigMap or a Secret.
_MAX_VARIABLE_BYTES = 2**17 - 256  # Linux starts no process with a longer variable; its name counts too.
_SSH_HOST_BYTES = len("Host \n  HostName \n  Port 65535\n")
_SSH_KEY_BYTES = 2**13


class _Mount(Model, frozen=True):
    mount_path: str = ""


class _Part(Model, frozen=True):
    """A container or a volume."""

    name: str = ""
    volume_mounts: tuple[_Mount, ...] = ()


class _PodSpec(Model, frozen=True):
    containers: tuple[_Part, ...] = ()
    init_containers: tuple[_Part, ...] = ()
    volumes: tuple[_Part, ...] = ()


def plugin_findings(job: Job) -> list[Finding]:
    """Return the errors and the warnings. The cost does not depend on the number of replicas."""
    if not job.spec.plugins:
        return []
    plugins, findings = read_plugins(job.spec.plugins)
    findings += [*_missing_tasks(job, plugins), *_bad_names(job, plugins)]
    findings += [*_clashes(job, plugins), *_too_many_hosts(job, plugins), *_without_effect(job, plugins)]
    if plugins.ssh:
        findings += _bad_keys(plugins.ssh)
    if (ray := plugins.ray) and len({ray.port, ray.dashboard_port, ray.client_port}) < 3:
        findings.append(Finding("spec.plugins.ray", "--port, --dashboardPort and --clientPort must all differ"))
    return findings


def _without_effect(job: Job, plugins: Plugins) -> Iterator[Finding]:
    if plugins.mpi and not names.task_named(job, plugins.mpi.worker):
        message = f"no task is named {plugins.mpi.worker!r}, so MPI_HOST is not set; name one with --worker"
        yield Finding("spec.plugins.mpi", message, warning=True)
    if plugins.pytorch and not names.task_named(job, plugins.pytorch.master):
        message = f"no task is named {plugins.pytorch.master!r}, so MASTER_ADDR, RANK and WORLD_SIZE are not set"
        yield Finding("spec.plugins.pytorch", f"{message}; name one with --master", warning=True)
    if ray := plugins.ray:
        for role, name, wanted in (
            ("head", ray.head, ray.head_container),
            ("worker", ray.worker, ray.worker_container),
        ):
            task = names.task_named(job, name)
            if task and all(container.name != wanted for container in _pod_spec(task).containers):
                message = f"task {name!r} has no container {wanted!r} to start Ray in; name one with --{role}Container"
                yield Finding("spec.plugins.ray", message, warning=True)


def _missing_tasks(job: Job, plugins: Plugins) -> Iterator[Finding]:
    for plugin, role, name in (
        ("mpi", "master", plugins.mpi and plugins.mpi.master),
        ("ray", "head", plugins.ray and plugins.ray.head),
    ):
        if name and not names.task_named(job, name):
            message = f"the {plugin} {role} task was not found: add a task {name!r}, or name another with --{role}"
            yield Finding(f"spec.plugins.{plugin}", message)


def _bad_names(job: Job, plugins: Plugins) -> Iterator[Finding]:
    name = job.metadata.name
    derived = [("svc", "volume", names.hosts_name(job))] if plugins.svc else []
    derived += [("ssh", "volume", names.keys_name(job))] if plugins.ssh else []
    derived += [("ray", "Service", names.head_service_name(job))] if plugins.ray else []
    if not name or not derived:
        return
    if not re.fullmatch(DNS_LABEL, name):
        plugin, kind, _ = derived[0]
        yield Finding("metadata.name", f"the {plugin} plugin names a {kind} after {name!r}; use only a-z, 0-9 and -")
    if plugins.svc and name[0].isdigit():
        message = f"the svc plugin makes a Service {name!r}, which Kubernetes allows only from 1.36 on"
        yield Finding("metadata.name", f"{message}; on older clusters, start the name with a letter", warning=True)
    plugin, kind, longest = derived[-1]
    if (excess := len(longest) - MAX_LABEL_LENGTH) > 0:
        message = f"the {plugin} plugin makes a {kind} {longest!r}, over {MAX_LABEL_LENGTH} characters"
        yield Finding("metadata.name", f"{message}; shorten the job's name by {excess}")


def _clashes(job: Job, plugins: Plugins) -> Iterator[Finding]:
    """Kubernetes refuses a pod with two volumes of one name, or two mounts at one path."""
    mounts = [("svc", names.hosts_name(job), names.HOSTS_FOLDER)] if plugins.svc else []
    mounts += [("ssh", names.keys_name(job), plugins.ssh.ssh_key_file_path)] if plugins.ssh else []
    if len({path for _, _, path in mounts}) < len(mounts):
        yield Finding("spec.plugins.ssh", f"the svc plugin mounts {names.HOSTS_FOLDER}; give another path")
    specs = [_pod_spec(task) for task in job.spec.tasks] if mounts else []
    for plugin, volume, path in mounts:
        taken = f"the {plugin} plugin mounts its own files at {path}; mount yours elsewhere"
        for position, claim in enumerate(job.spec.volumes):
            if claim.mount_path == path:
                yield Finding(f"spec.volumes[{position}].mountPath", taken)
        for position, spec in enumerate(specs):
            where = f"spec.tasks[{position}].template.spec"
            if any(own.name == volume for own in spec.volumes):
                yield Finding(f"{where}.volumes", f"the {plugin} plugin adds a volume {volume!r}; rename yours")
            containers = (*spec.containers, *spec.init_containers)
            if any(mount.mount_path == path for each in containers for mount in each.volume_mounts):
                yield Finding(where, taken)


def _too_many_hosts(job: Job, plugins: Plugins) -> Iterator[Finding]:
    """Each task's addresses are counted at the length of its last, plus a separator."""
    longest = {task.name: len(names.address(job, task, max(task.replicas - 1, 0))) + 1 for task in job.spec.tasks}
    listed = {task.name: longest[task.name] * names.address_count(task) for task in job.spec.tasks}
    sizes = []
    if plugins.svc:
        sizes.append(("svc", "its ConfigMap", 2 * sum(listed.values()), _MAX_OBJECT_BYTES, ""))
    if plugins.svc and plugins.svc.inject_hosts_env:
        remedy = ", or pass --inject-hosts-env=false"
        sizes.append(("svc", "VC_<TASK>_HOSTS", max(listed.values(), default=0), _MAX_VARIABLE_BYTES, remedy))
    if plugins.ssh:
        hosts = sum(
            len(names.hostname(job, task, task.replicas)) * names.address_count(task) for task in job.spec.tasks
        )
        size = _SSH_KEY_BYTES + hosts + sum(listed.values())
        size += _SSH_HOST_BYTES * sum(names.address_count(task) for task in job.spec.tasks)
        sizes.append(("ssh", "its Secret", size, _MAX_OBJECT_BYTES, ""))
    if plugins.mpi:
        sizes.append(("mpi", "MPI_HOST", listed.get(plugins.mpi.worker, 0), _MAX_VARIABLE_BYTES, ""))
    if tensorflow := plugins.tensorflow:
        members = [task for task in job.spec.tasks if task.name in tensorflow.tasks_by_role.values()]
        size = sum((longest[task.name] + len(f'":{tensorflow.port}"')) * task.replicas for task in members)
        sizes.append(("tensorflow", "TF_CONFIG", size, _MAX_VARIABLE_BYTES, ""))
    for plugin, place, size, limit, remedy in sizes:
        if size > limit:
            message = f"the host list takes {size:,} bytes in {place}, which holds {limit:,}"
            yield Finding(f"spec.plugins.{plugin}", f"{message}; use fewer replicas or shorter names{remedy}")


def _bad_keys(ssh: Ssh) -> Iterator[Finding]:
    if ssh.ssh_public_key and not ssh.ssh_private_key:
        message = "ignored: --ssh-public-key needs --ssh-private-key, so the job gets a new pair of keys"
        yield Finding("spec.plugins.ssh", message, warning=True)
    if ssh.ssh_private_key and not ssh.ssh_public_key:
        try:
            public_key_of(ssh.ssh_private_key)
        except ValueError as error:
            message = f"{error}, so authorized_keys is empty; give --ssh-public-key too"
            yield Finding("spec.plugins.ssh", message, warning=True)


def _pod_spec(task: Task) -> _PodSpec:
    with suppress(msgspec.ValidationError):  # The check of the template itself reports a malformed one.
        return msgspec.convert(without_nulls(task.template.get("spec")), _PodSpec)
    return _PodSpec()
