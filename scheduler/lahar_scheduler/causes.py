"""Why pods wait: the causes, and the words that their messages are made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from lahar_api.podgroup import Wait
from lahar_api.quantities import CPU, PODS, Amounts, counts_bytes, counts_thousandths, format_amount, format_cores
from lahar_api.wording import did_you_mean, plural
from lahar_scheduler.state.gangs import Member


class Cause(StrEnum):
    """The values of `status.waiting.cause`."""

    NO_POD_GROUP = "NoPodGroup"
    MISSING_PODS = "MissingPods"
    MISSING_TASK_PODS = "MissingTaskPods"
    GATE = "SchedulingGate"
    QUEUE_INVALID = "QueueInvalid"
    QUEUE_CLOSED = "QueueClosed"
    QUEUE_LIMIT = "QueueLimit"
    USER_LIMIT = "UserLimit"
    NOT_ALLOWED = "NotAllowed"
    HELD = "Held"
    FAIR_SHARE = "FairShare"
    QUOTA = "ResourceQuota"
    NO_NODES = "NoNodes"
    TOO_LARGE = "TooLarge"
    RESOURCES = "NodeResources"
    FRAGMENTATION = "Fragmentation"
    SELECTOR = "NodeSelector"
    NODE_GROUP = "NodeGroup"
    TAINT = "Taint"
    CORDON = "Cordon"
    PORTS = "HostPorts"
    AFFINITY = "PodAffinity"
    SPREAD = "TopologySpread"
    VOLUME = "Volume"
    DEVICES = "Devices"
    TOPOLOGY = "NetworkTopology"
    RESERVED = "Reserved"
    MAINTENANCE = "Maintenance"
    BOOKED = "Booked"
    VICTIMS_LEAVING = "RoomOnItsWay"
    WRITE_REFUSED = "WriteRefused"
    PAST_LIMIT = "PastLimit"
    UNSUPPORTED = "Unsupported"
    PLUGIN = "Plugin"
    PLUGIN_ERROR = "PluginError"
    SCHEDULER_ERROR = "SchedulerError"


# A gang that waits for one of these may fit once others have ended.
SOLVED_BY_TIME = {
    *(Cause.RESOURCES, Cause.FRAGMENTATION, Cause.TOPOLOGY, Cause.QUEUE_LIMIT, Cause.FAIR_SHARE, Cause.RESERVED),
    *(Cause.AFFINITY, Cause.PORTS, Cause.SPREAD, Cause.TAINT, Cause.CORDON, Cause.NODE_GROUP, Cause.VOLUME),
    *(Cause.MAINTENANCE, Cause.BOOKED, Cause.DEVICES, Cause.PLUGIN),
}


@dataclass(frozen=True, slots=True)
class Failure:
    """A trial that did not work. Words cost time, so they are made only if asked for, once the trial is undone."""

    explain: Callable[[], Wait]
    culprits: Sequence[Member] = ()  # Those that found no capacity.
    fitted: Sequence[Member] = ()
    rules_out_signature: bool = True  # Other pods of the culprits' signatures would fare no better.
    inadmissible: bool = False  # No share of the cluster would help, so the gang is left out of the shares.
    fits_no_empty_domain: bool = False  # No network domain would take it, even if all other pods were gone.
    deferred: bool = False  # Nothing was tried, and the last reason stands.


def either(first: Failure, second: Failure) -> Failure:
    """Return the failure of a gang that had two ways to start. One that time can solve is what it waits for."""

    def explain() -> Wait:
        wait = first.explain()
        if (first.inadmissible or wait.cause not in SOLVED_BY_TIME) and not second.inadmissible:
            other = second.explain()
            return other if other.cause in SOLVED_BY_TIME else wait
        return wait

    return Failure(
        explain,
        inadmissible=first.inadmissible and second.inadmissible,
        fits_no_empty_domain=first.fits_no_empty_domain and second.fits_no_empty_domain,
    )


def inadmissible(cause: Cause, message: str, remedy: str) -> Failure:
    """Return a failure that more capacity would not help with."""
    wait = Wait(cause, message, remedy)
    return Failure(lambda: wait, inadmissible=True)


def waiting_for(wait: Wait) -> Failure:
    return Failure(lambda: wait)


def on_no_node(resource: str, total: Amounts, message: str) -> Wait:
    """Asking for less cannot help with a resource that no node has. Its name may be misspelt."""
    hint = did_you_mean(resource, (name for name, amount in total.items() if amount > 0))
    remedy = f"{'Correct the name, or add' if hint else 'Add'} a node that has {resource}."
    return Wait(Cause.TOO_LARGE, message + hint, remedy)


def number(resource: str, amount: float) -> str:
    amount = max(0, int(amount))
    if counts_thousandths(resource):
        return format_cores(amount)
    if counts_bytes(resource) and amount >= 2**20 and amount % 2**20:
        return f"{amount / 2**30:.2f}Gi" if amount >= 2**30 else f"{amount / 2**20:.1f}Mi"
    return format_amount(resource, amount)


def quantity(resource: str, amount: float) -> str:
    """Write an amount as people say it: 9 CPUs, 16 GPUs, 4Gi of memory."""
    text = number(resource, amount)
    noun = {CPU: "CPU", PODS: "pod slot", "nvidia.com/gpu": "GPU"}.get(resource)
    return plural(text, noun) if noun else f"{text} of {resource}"


def subject(member: Member) -> str:
    return f"task {member.role}" if member.role else f"pod {member.name}"


def devices_first(amounts: Amounts) -> list[str]:
    """Devices are what people ask about, so they are named before CPU and memory."""
    return sorted(amounts, key=lambda resource: ("/" not in resource, resource))
