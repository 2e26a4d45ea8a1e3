"""Command: one action on a Job or a Queue."""

from typing import Annotated

from lahar_api.meta import Object, OwnerReference, doc

OPEN_QUEUE, CLOSE_QUEUE = "OpenQueue", "CloseQueue"


class Command(Object, frozen=True):
    """An action on a Job or a Queue. It takes effect once and is then deleted."""

    action: Annotated[str, doc("For a Job, such as AbortJob or ResumeJob; for a Queue, OpenQueue or CloseQueue.")] = ""
    target: Annotated[OwnerReference | None, doc("A Job in this namespace, or a Queue.")] = None
    reason: Annotated[str, doc("Why, in one word.")] = ""
    message: Annotated[str, doc("Why, for people.")] = ""
