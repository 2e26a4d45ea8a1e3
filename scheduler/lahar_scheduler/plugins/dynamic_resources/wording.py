"""Why a claim finds no devices."""

from collections.abc import Sequence

from lahar_api.node import Taint
from lahar_api.wording import plural, some_of
from lahar_scheduler.plugins.dynamic_resources.claims import Claim
from lahar_scheduler.plugins.dynamic_resources.devices import Device
from lahar_scheduler.plugins.dynamic_resources.fits import Fit
from lahar_scheduler.plugins.dynamic_resources.needs import Option
from lahar_scheduler.plugins.dynamic_resources.search import MOST_DEVICES_OF_A_POD, Candidate, Request
from lahar_scheduler.plugins.dynamic_resources.selectors import SelectorError
from lahar_scheduler.state.nodes import Rows

_NODES_SAMPLED = 100


def names_of(claims: Sequence[Claim]) -> str:
    return some_of([claim.name for claim in claims])


def selector_error(fit: Fit, row: int) -> str:
    try:
        fit.requests_on(row)
    except SelectorError as error:
        return str(error)
    return ""


def what_lacks(fit: Fit, rows: Rows) -> str:
    """Say, of nodes that could not serve the claims with all their devices free, what stands in the way."""
    sample = [row for row in rows[:_NODES_SAMPLED].tolist() if not selector_error(fit, row)]
    if any(map(fit.awaits_slices, sample)):
        return " (allocationMode All waits for a pool that lacks some of its slices)"
    by_request: list[tuple[Request, ...]] = list(zip(*map(fit.requests_on, sample), strict=True))
    for on_each_node in by_request:
        options = [option for option, _ in on_each_node[0].options]
        best = [max((each.options[at][1] for each in on_each_node), key=_worth) for at in range(len(options))]
        if all(_is_short(*pair) for pair in zip(options, best, strict=True)):
            return f" ({_shortfall(options[0], best[0])})"
    if sum(min(option.devices for option, _ in each[0].options) for each in by_request) > MOST_DEVICES_OF_A_POD:
        return f" (Lahar gives one pod at most {MOST_DEVICES_OF_A_POD} devices)"
    return " (its requests, constraints and the devices' counters cannot all be met together)" if by_request else ""


def what_is_tainted(fit: Fit, _: Rows) -> str:
    """Say, where too few devices are free, that there would be more without taints."""
    if not (tainted := fit.tainted()):
        return ""
    first = min(tainted, key=lambda each: each.id)
    where = f"{first.spec.name} of pool {first.pool.name} has {_taint_of(first, tainted[first])}"
    return f" (taints bar {plural(len(tainted), 'suitable device')}: {where})"


def _worth(candidates: list[Candidate]) -> tuple[int, int]:
    return sum(each.usable for each in candidates), len(candidates)


def _is_short(option: Option, candidates: list[Candidate]) -> bool:
    usable = [each for each in candidates if each.usable]
    needed = option.devices or max(1, len(candidates))
    return len(usable) < needed and not (option.devices and any(each.device.shareable for each in usable))


def _shortfall(option: Option, candidates: list[Candidate]) -> str:
    wanted, barred = option.suitability, [each.device for each in candidates if not each.usable]
    amount = plural(option.devices, "device") if option.devices else "all devices"
    fields = [name for name, stated in (("selectors", wanted.selectors), ("capacity", wanted.capacity)) if stated]
    narrowing = f" with its {' and '.join(fields)}" if fields else ""
    text = f"request {option.name} needs {amount} of class {wanted.class_name}{narrowing}"
    text += f", and the best has {len(candidates) - len(barred)}"
    if conditional := sum(bool(each.spec.binding_conditions) for each in barred):
        text += f"; {conditional} more with bindingConditions, which Lahar does not support"
    tainted = [each for each in barred if not each.spec.binding_conditions]
    if tainted and (taint := tainted[0].untolerated(wanted.tolerations)):
        text += f"; {len(tainted)} more with {_taint_of(tainted[0], taint)}"
    return text


def _taint_of(device: Device, taint: Taint) -> str:
    rule = device.taints[taint]
    return f"the taint {taint.key}" + (f" of DeviceTaintRule {rule}" if rule else "")
