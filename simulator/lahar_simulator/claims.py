"""Plays the API server and kube-controller-manager for ResourceClaims."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from lahar_api.devices import Consumer, ResourceClaim, ResourceClaimStatus, ResourceClaimTemplate
from lahar_api.kinds import POD
from lahar_api.meta import Object, ObjectMeta, key_of
from lahar_api.pod import MadeClaim, Pod
from lahar_scheduler.plan import ReleaseDevices, ReserveDevices


class ClaimController:
    def __init__(
        self, objects: Collection[Object], put: Callable[[Object], None], remove: Callable[[Object], None]
    ) -> None:
        self._put, self._remove = put, remove
        self._templates = {each.key: each for each in objects if isinstance(each, ResourceClaimTemplate)}
        self._claims = {each.key: each for each in objects if isinstance(each, ResourceClaim)}

    def with_claims(self, pod: Pod) -> Pod:
        """Make the claims that the pod's templates call for, and return the pod with their names."""
        meta, made = pod.metadata, []
        for entry in pod.spec.resource_claims:
            template = self._templates.get(key_of(meta.namespace, entry.resource_claim_template_name))
            if template and entry.name not in pod.made_claims and not (pod.finished or pod.spec.node_name):
                name, owners = f"{meta.name}-{entry.name}", (POD.as_controller(pod),)
                own = ObjectMeta(name, meta.namespace, f"{meta.uid}-{entry.name}", owner_references=owners)
                self._store(ResourceClaim(own, template.spec.spec))
                made.append(MadeClaim(entry.name, name))
        statuses = (*pod.status.resource_claim_statuses, *made)
        return replace(pod, status=replace(pod.status, resource_claim_statuses=statuses)) if made else pod

    def apply(self, decision: ReserveDevices | ReleaseDevices) -> None:
        if (claim := self._claims.get(decision.claim.key)) is None:
            return
        if isinstance(decision, ReleaseDevices):
            self._reserve_only(claim, decision.kept)
            return
        added = (Consumer("pods", pod.metadata.name, pod.metadata.uid) for pod in decision.pods)
        consumers = tuple(dict.fromkeys((*claim.status.reserved_for, *added)))
        self._store(
            replace(claim, status=ResourceClaimStatus(claim.status.allocation or decision.allocation, consumers))
        )

    def pod_ended(self, pod: Pod) -> None:
        meta = pod.metadata
        for name in (*pod.made_claims.values(), *(each.resource_claim_name for each in pod.spec.resource_claims)):
            claim = self._claims.get(key_of(meta.namespace, name))
            if claim and claim.metadata.controller_uid == meta.uid:
                self._remove(self._claims.pop(claim.key))
            elif claim and any(each.uid == meta.uid for each in claim.status.reserved_for):
                self._reserve_only(claim, tuple(each for each in claim.status.reserved_for if each.uid != meta.uid))

    def _reserve_only(self, claim: ResourceClaim, consumers: tuple[Consumer, ...]) -> None:
        self._store(
            replace(claim, status=ResourceClaimStatus(claim.status.allocation if consumers else None, consumers))
        )

    def _store(self, claim: ResourceClaim) -> None:
        self._claims[claim.key] = claim
        self._put(claim)
