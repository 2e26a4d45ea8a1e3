"""How a plugin that hands out single devices follows the pods that ask for them."""

from typing import Protocol

from lahar_scheduler.state.gangs import Member
from lahar_scheduler.state.signatures import Signature


class DeviceTracker(Protocol):
    """It is told of members whose signature has `has_devices`, also if that is for another tracker's sake.

    What a member holds should follow from its state and its row. Then undoing a move undoes the rest, and an evicted
    pod frees its devices as it frees its CPUs. To have them counted in the sums, call `Pods.charge`.
    """

    def serves(self, signature: Signature) -> bool:
        """Whether such pods ask for its devices. This is asked once for each signature."""

    def put(self, member: Member) -> None:
        """The member is new, or its pod has changed."""

    def moved(self, member: Member) -> None:
        """Its state or its row has changed, perhaps only in a trial."""

    def remove(self, member: Member) -> None: ...
