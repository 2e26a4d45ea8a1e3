"""Which devices a DeviceTaintRule taints."""

from collections.abc import Iterable, Mapping

from lahar_api.devices import DeviceClass, DeviceTaintRule
from lahar_scheduler.plugins.dynamic_resources.devices import Device
from lahar_scheduler.plugins.dynamic_resources.needs import expressions
from lahar_scheduler.plugins.dynamic_resources.selectors import SelectorError, selector


def apply_rule(rule: DeviceTaintRule, devices: Iterable[Device], classes: Mapping[str, DeviceClass]) -> str:
    """Taint those that it selects among the devices of pools that it concerns. Say if a selector failed on any.

    As in kube-scheduler, such a device gets no taint, and a rule for a class that does not exist taints nothing.
    """
    wanted, failure = rule.spec.device_selector, ""
    if wanted is None or ((name := wanted.device_class_name) is not None and name not in classes):
        return ""
    selectors = (*(classes[name].spec.selectors if name else ()), *wanted.selectors)
    for device in (each for each in devices if wanted.device in (None, each.spec.name)):
        try:
            if all(selector(each).matches(device) for each in expressions(selectors)):
                device.taints.setdefault(rule.spec.taint, rule.key)
        except (SelectorError, ValueError) as error:
            where = f"device {device.spec.name} of pool {device.pool.name}"
            failure = failure or f"the scheduler taints no device on which a selector fails, such as {where}: {error}"
    return failure
