"""Kubernetes' own owners of pods, as far as their automatic PodGroups need them."""

from lahar_api.meta import Model, Object


class WorkloadSpec(Model, frozen=True):
    replicas: int | None = None


class Workload(Object, frozen=True):
    spec: WorkloadSpec = WorkloadSpec()
