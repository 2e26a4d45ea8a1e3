"""The GPUs that jobs and pods ask for by ResourceClaims."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from lahar_api.devices import (
    AllocationResult,
    DeviceClaim,
    DeviceClass,
    ResourceClaim,
    ResourceClaimTemplate,
    devices_by_class,
)
from lahar_api.job import Job
from lahar_api.kinds import DEVICE_CLASS, POD, RESOURCE_CLAIM, RESOURCE_CLAIM_TEMPLATE
from lahar_api.meta import Json, key_of
from lahar_api.pod import Pod, PodResourceClaim, pod_from_template
from lahar_client.views.devices import is_gpu_class, is_gpu_driver
from lahar_kube.store import Store

CLAIM_KINDS = (RESOURCE_CLAIM_TEMPLATE, RESOURCE_CLAIM, DEVICE_CLASS)


class ClaimedGpus:
    """A claim counts what it was given. Until then, it counts what it would like best. A shared one counts once."""

    def __init__(
        self,
        templates: Iterable[ResourceClaimTemplate] = (),
        claims: Iterable[ResourceClaim] = (),
        classes: Iterable[DeviceClass] = (),
    ) -> None:
        self._classes = {each.key: is_gpu_class(each) for each in classes}
        self._templates = {each.key: self._count(each.spec.spec.devices, None) for each in templates}
        self._claims: dict[str, int] = {}
        # Listing jobs reads no pods. So the claims made for them are kept by the pod's name: its stem, then its index.
        self._made: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for claim in claims:
            gpus = self._claims[claim.key] = self._count(claim.spec.devices, claim.status.allocation)
            if pod := POD.controller_key(claim):
                stem, _, index = pod.rpartition("-")
                self._made[stem][index] += gpus

    @classmethod
    def in_store(cls, store: Store) -> "ClaimedGpus":
        return cls(store.all(RESOURCE_CLAIM_TEMPLATE), store.all(RESOURCE_CLAIM), store.all(DEVICE_CLASS))

    def of_job(self, job: Job) -> int:
        namespace, total, shared = job.metadata.namespace, 0, set[str]()
        for task in job.spec.tasks if self._templates or self._claims else ():
            if task.replicas and (entries := claims_in(task.template)):
                made = list(self._made.get(f"{job.key}-{task.name}", Counter()).values())[: task.replicas]
                total += sum(made) + (task.replicas - len(made)) * self._of_templates(namespace, entries)
                shared.update(key_of(namespace, each.resource_claim_name) for each in entries)
        return total + sum(self._claims.get(key, 0) for key in shared)

    def of_pods(self, pods: Iterable[Pod]) -> int:
        total, named = 0, set[str]()
        for pod in (pod for pod in pods if pod.spec.resource_claims):
            namespace = pod.metadata.namespace
            known = {entry for entry, name in pod.made_claims.items() if key_of(namespace, name) in self._claims}
            total += self._of_templates(
                namespace, [each for each in pod.spec.resource_claims if each.name not in known]
            )
            named.update(key_of(namespace, name) for name in pod.claim_names)
        return total + sum(self._claims.get(key, 0) for key in named)

    def _of_templates(self, namespace: str, entries: Sequence[PodResourceClaim]) -> int:
        return sum(self._templates.get(key_of(namespace, each.resource_claim_template_name), 0) for each in entries)

    def _count(self, claim: DeviceClaim, allocation: AllocationResult | None) -> int:
        """Not every user may read the classes. A driver's main class is named after it."""
        counts = devices_by_class(claim, allocation)
        return sum(count for name, count in counts.items() if self._classes.get(name, is_gpu_driver(name)))


NO_CLAIMS = ClaimedGpus()


def claims_in(template: Json) -> tuple[PodResourceClaim, ...]:
    try:
        return pod_from_template(template).spec.resource_claims if "resourceClaims" in template.get("spec", ()) else ()
    except (TypeError, ValueError):  # A malformed job gets no pods, and its status says so.
        return ()
