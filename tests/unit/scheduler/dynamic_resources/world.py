"""The cluster in memory, with what the API server and kube-controller-manager do for ResourceClaims."""

from collections import Counter

from msgspec.structs import replace

from lahar_api.devices import (
    AllocatedDevice,
    AllocatedDevices,
    AllocationResult,
    Consumer,
    ResourceClaimStatus,
)
from lahar_api.kinds import POD
from lahar_api.meta import to_json
from lahar_api.pod import MadeClaim
from lahar_scheduler import plan
from tests.e2e.support.devices import DRIVER, device_class, from_templates, resource_slice
from tests.e2e.support.objects import job, node, priority_class, task
from tests.unit.scheduler.sharing import CLASSES
from tests.unit.scheduler.world import World, is_placed, owner_of


class DeviceWorld(World):
    """It has the class `gpu`, and the priority classes of `sharing`."""

    def __init__(self, *given, **options):
        self.makes_claims = self.releases_claims = True
        self.delayed = None  # Set it to a list, and each ReserveDevices waits there for `finish_writes`.
        self.before_write = lambda decision: None  # Returns the API server's message, to fail a ReserveDevices.
        super().__init__(device_class(), *map(priority_class, CLASSES, CLASSES.values()), *given, **options)

    def devices(self, name=None):
        """Every device that is allocated, or only those for the pods of a job, as "pool/device"."""
        uids = {pod.metadata.uid for pod in self.pods(name).values()}
        return sorted(
            f"{each.pool}/{each.device}"
            for claim in self.all("ResourceClaim")
            if claim.status.allocation and (not name or any(x.uid in uids for x in claim.status.reserved_for))
            for each in claim.status.allocation.devices.results
        )

    def claims_of(self, pod):
        names = (each.resource_claim_name or pod.made_claims.get(each.name) for each in pod.spec.resource_claims)
        return [self.get("ResourceClaim", name) if name else None for name in names]

    def allocate_for_another(self, name, pool, device, **fields):
        """Do what another scheduler does for a pod that Lahar does not see."""
        result = AllocatedDevice("gpu", DRIVER, pool, device, **fields)
        status = ResourceClaimStatus(AllocationResult(AllocatedDevices((result,))), (Consumer("pods", "x", "x"),))
        self.put(replace(self.get("ResourceClaim", name), status=status))
        return self

    def finish_writes(self):
        delayed, self.delayed = self.delayed or (), None
        for decision in delayed:
            self._reserve(decision)
        return self

    def given_twice(self):
        """The whole devices that the claims of several placed pods hold."""
        claims = {each.key: each for pod in self.all("Pod") if is_placed(pod) for each in self.claims_of(pod)}
        results = (each for claim in claims.values() for each in claim.status.allocation.devices.results)
        counts = Counter((each.pool, each.device) for each in results if not (each.admin_access or each.share_id))
        return [name for name, count in counts.items() if count > 1]

    def _apply(self, decision):
        match decision:
            case plan.ReserveDevices() if self.delayed is not None:
                self.delayed.append(decision)
            case plan.ReserveDevices():
                self._reserve(decision)
            case plan.ReleaseDevices(claim, kept):
                if self.get("ResourceClaim", claim.key) == claim:
                    self._keep_for(claim, kept)
            case plan.Bind(pod, node_name):
                labels = self.get("Node", node_name).metadata.labels
                for claim in self.claims_of(self._live(pod)):
                    assert pod.metadata.uid in [each.uid for each in claim.status.reserved_for], owner_of(pod)
                    reach = claim.status.allocation.node_selector
                    assert reach is None or reach.matches(node_name, labels)
                super()._apply(decision)
            case _:
                super()._apply(decision)

    def _reserve(self, decision):
        refusal, claim = self.before_write(decision), self.get("ResourceClaim", decision.claim.key)
        if claim is None:
            return
        had = claim.status.allocation
        if decision.allocation and had not in (None, decision.allocation):
            refusal = "status.allocation: field is immutable"
        if not (had or decision.allocation):
            refusal = "status.reservedFor: may not be specified when `allocated` is not set"
        if refusal:
            for pod in decision.pods:
                self.scheduler.refused(pod, refusal)
            return
        added = (Consumer("pods", pod.metadata.name, pod.metadata.uid) for pod in decision.pods)
        consumers = tuple(dict.fromkeys((*claim.status.reserved_for, *added)))
        assert len(consumers) <= 256
        self.put(replace(claim, status=ResourceClaimStatus(had or decision.allocation, consumers)))

    def _keep_for(self, claim, consumers):
        self.put(replace(claim, status=ResourceClaimStatus(claim.status.allocation if consumers else None, consumers)))

    def _play_the_others(self):
        super()._play_the_others()
        live = {pod.metadata.uid for pod in self.all("Pod") if not pod.finished} | {"x"}
        for claim in self.all("ResourceClaim") if self.releases_claims else ():
            kept = tuple(each for each in claim.status.reserved_for if each.uid in live)
            if kept != claim.status.reserved_for:
                self._keep_for(claim, kept)
            elif claim.metadata.controller_uid and claim.metadata.controller_uid not in live:
                self._remove(claim)
        for pod in self.all("Pod") if self.makes_claims else ():
            for entry in pod.spec.resource_claims:
                self._make_claim(self._live(pod), entry)

    def _make_claim(self, pod, entry):
        template = self.get("ResourceClaimTemplate", entry.resource_claim_template_name)
        if template and entry.name not in pod.made_claims:
            name = f"{pod.metadata.name}-{entry.name}-{pod.metadata.uid}"
            metadata = {"name": name, "ownerReferences": [to_json(POD.as_controller(pod))]}
            self.add({"kind": "ResourceClaim", "metadata": metadata, "spec": to_json(template.spec.spec)})
            made = (*pod.status.resource_claim_statuses, MadeClaim(entry.name, name))
            self.put(replace(pod, status=replace(pod.status, resource_claim_statuses=made)))


def machine(name, *devices, labels=None, **fields):
    """A node with CPUs to spare, and its slice."""
    return node(name, cpu=64, labels=labels), resource_slice(name, *devices, **fields)


def wanting(template, name="j", replicas=1, minimum=None, priority="low", **spec):
    """A job of one task, `w`, whose pods each get a claim from the template."""
    tasks = task("w", replicas, pod=from_templates(template), minAvailable=replicas if minimum is None else minimum)
    return job(name, tasks, priorityClassName=priority, **spec)
