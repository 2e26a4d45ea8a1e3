"""The states of a pod that the scheduler tells apart, and what a pod takes in each."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, eq=False)
class State:
    name: str
    stays: bool = False  # It takes from its queue, and from what its node will have free once leaving pods have gone.
    occupies: bool = False  # It takes from what its node has free now.
    bound: bool = False
    counts: bool = False  # It counts towards its gang's minimum.


ABSENT = State("absent")
GATED = State("gated")
PENDING = State("pending")
NOMINATED = State("nominated", stays=True, counts=True)  # Its node is chosen, but other pods must leave it first.
ASSUMED = State("assumed", stays=True, occupies=True, counts=True)  # Its node is chosen and free.
BINDING = State("binding", stays=True, occupies=True, bound=True, counts=True)
BOUND = State("bound", stays=True, occupies=True, bound=True, counts=True)
RUNNING = State("running", stays=True, occupies=True, bound=True, counts=True)
LEAVING = State("leaving", occupies=True, bound=True)
STUCK = State("stuck", stays=True, occupies=True, bound=True)  # Long past its grace period: nobody waits for it.
SUCCEEDED = State("succeeded", counts=True)
FAILED = State("failed")
SPENT = State("spent", counts=True)  # A Job's failed replica: no other will come, so the gang must not wait for it.
