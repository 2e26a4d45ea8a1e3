"""From the devices that were picked to what a claim's status says."""

from collections.abc import Mapping, Sequence
from uuid import NAMESPACE_OID, uuid5

from msgspec.structs import replace

from lahar_api.devices import (
    AllocatedDevice,
    AllocatedDevices,
    AllocationResult,
    DeviceClaim,
    DeviceClass,
    ResourceClaim,
)
from lahar_api.quantities import MEMORY, format_amount
from lahar_api.selectors import NodeSelector, NodeSelectorTerm, Requirement
from lahar_scheduler.plugins.dynamic_resources.needs import Need, applies_to, options_in
from lahar_scheduler.plugins.dynamic_resources.search import Pick

_SOME_SHARE = "assumed"


def assumed_result(picks: Sequence[Pick], node: str) -> AllocationResult:
    """Return enough to count the devices as taken. `written_result` adds the rest."""
    return AllocationResult(AllocatedDevices(tuple(map(_allocated, picks))), _node_selector(picks, node))


def written_result(
    assumed: AllocationResult, claim: ResourceClaim, need: Need, classes: Mapping[str, DeviceClass]
) -> AllocationResult:
    results = tuple(
        replace(each, share_id=str(uuid5(NAMESPACE_OID, f"{claim.metadata.uid}/{number}"))) if each.share_id else each
        for number, each in enumerate(assumed.devices.results)
    )
    chosen = {each.request for each in results}
    class_names = {
        option.name: option.suitability.class_name for option in options_in((need,)) if option.name in chosen
    }
    return replace(assumed, devices=_configured(results, claim.spec.devices, class_names, classes))


def _configured(
    results: tuple[AllocatedDevice, ...],
    claim: DeviceClaim,
    class_names: Mapping[str, str],
    classes: Mapping[str, DeviceClass],
) -> AllocatedDevices:
    """The driver reads its configuration here: that of the classes, and then the claim's own."""
    config = [
        replace(each, source="FromClass", requests=tuple(key for key, used in class_names.items() if used == name))
        for name in dict.fromkeys(class_names.values())
        for each in classes[name].spec.config
    ]
    own = (each for each in claim.config if any(applies_to(each.requests, name) for name in class_names))
    return AllocatedDevices(results, (*config, *(replace(each, source="FromClaim") for each in own)))


def _allocated(pick: Pick) -> AllocatedDevice:
    option, device = pick.option, pick.candidate.device
    consumed = {name: _quantity(amount) for name, amount in pick.candidate.consumes.items()}
    share = _SOME_SHARE if device.shareable else ""
    return AllocatedDevice(option.name, *device.id, option.admin, option.suitability.tolerations, share, {**consumed})


def _quantity(thousandths: int) -> str:
    return f"{thousandths}m" if thousandths % 1000 else format_amount(MEMORY, thousandths // 1000)


def _node_selector(picks: Sequence[Pick], node: str) -> NodeSelector | None:
    """Return the nodes that reach all the devices. A slice's selector has just one term."""
    devices = [pick.candidate.device for pick in picks]
    if any(device.reach.node or device.spec.binds_to_node for device in devices):
        return NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),)),))
    selectors = (device.reach.selector for device in devices)
    terms = [term for each in selectors if each for term in each.node_selector_terms or ()]
    expressions = dict.fromkeys(each for term in terms for each in term.match_expressions)
    fields = dict.fromkeys(each for term in terms for each in term.match_fields)
    return NodeSelector((NodeSelectorTerm(tuple(expressions), tuple(fields)),)) if terms else None
