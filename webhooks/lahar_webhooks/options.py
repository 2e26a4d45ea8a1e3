"""What an administrator can choose about admission."""

from dataclasses import dataclass
from pathlib import Path

from lahar_api.keys import SCHEDULER_NAME


@dataclass(frozen=True)
class Options:
    # The first is the default for jobs.
    scheduler_names: tuple[str, ...] = (SCHEDULER_NAME,)
    # Refuse changes to the amounts of the root queue.
    protect_root: bool = True
    # Send a PodGroup of the default queue to the queue that its namespace names.
    namespace_queues: bool = False
    # Check the disruption annotations of pods.
    pods: bool = False
    # Give pods that ask for it a scheduling gate, which is lifted once their queue has capacity.
    queue_gate: bool = False
    # A file of resource groups, by which pods are steered to nodes.
    admission_conf: Path | None = None
