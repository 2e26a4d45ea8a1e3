"""All the plugins of one job."""

from functools import cached_property

from lahar_api.job import Job, Task
from lahar_api.meta import Json
from lahar_api.plugins.arguments import read_plugins
from lahar_operator.plugins import ranks, ray, ssh, svc
from lahar_operator.plugins.draft import Draft, PodChange
from lahar_operator.plugins.shared import SharedObject

_RECORDED = ("env", "svc", "ssh", "mpi", "pytorch", "tensorflow", "ray")


class JobPlugins:
    """Cheap to make: host lists are built when they are first needed, and then serve every pod."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._on, _ = read_plugins(job.spec.plugins)

    def apply(self, pod: Json, task: Task, index: int) -> Json:
        """Return the pod as the plugins change it. The given one is left as it is."""
        if not self._changes:
            return pod
        draft = Draft(pod, task, index)
        for change in self._changes:
            change(draft)
        return draft.pod

    def objects(self) -> list[SharedObject]:
        """Return the objects that must exist before the pods do."""
        job, on = self._job, self._on
        is_isolated = on.svc is not None and not on.svc.disable_network_policy
        return [
            *(svc.objects(job, on.svc) if on.svc else ()),
            *(ssh.objects(job, on.ssh) if on.ssh else ()),
            *(ray.objects(job, on.ray, is_isolated=is_isolated) if on.ray else ()),
        ]

    def controlled_resources(self) -> dict[str, str]:
        """Return the entries for `status.controlledResources`."""
        return {f"plugin-{name}": name for name in _RECORDED if getattr(self._on, name)}

    @cached_property
    def _changes(self) -> list[PodChange]:
        job, on = self._job, self._on
        changes = (
            ranks.env if on.env else None,
            svc.pods(job, on.svc) if on.svc else None,
            ssh.pods(job, on.ssh) if on.ssh else None,
            ranks.mpi(job, on.mpi) if on.mpi else None,
            ranks.pytorch(job, on.pytorch) if on.pytorch else None,
            ranks.tensorflow(job, on.tensorflow) if on.tensorflow else None,
            ray.pods(job, on.ray) if on.ray else None,
            ranks.hcclrank(job, on.hcclrank) if on.hcclrank else None,  # Last, because it reads RANK.
        )
        return [change for change in changes if change]
