"""How a job's `state.message` says that an unreachable node holds it up.

The words follow what the message already says, and are taken off again when the node lets go.
"""

from collections.abc import Sequence

from lahar_api.pod import Pod
from lahar_api.podgroup import Wait
from lahar_api.wording import some_of

NODE_UNREACHABLE = "NodeUnreachable"
_START, _REMEDY = "Held up by an unreachable node: ", ". If the machine is off"


def with_hold_up(message: str, stuck: Sequence[Pod]) -> str:
    """Return the message with the words for these pods in place of any earlier ones."""
    own = message.partition(_START)[0].removesuffix(". ") if _START in message else message
    if not stuck:
        return own
    pods = some_of(sorted(pod.metadata.name for pod in stuck))
    nodes = sorted({pod.spec.node_name for pod in stuck})
    words = (
        f"{_START}{pods} cannot finish terminating on {some_of(nodes)}{_REMEDY}, delete its Node or run: "
        f"kubectl taint node {nodes[0]} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"
    )
    return f"{own}. {words}" if own else words


def hold_up_in(message: str) -> Wait | None:
    if _START not in message:
        return None
    finding, _, rest = message.rpartition(_REMEDY)
    return Wait(NODE_UNREACHABLE, finding, _REMEDY.removeprefix(". ") + rest) if finding else None
