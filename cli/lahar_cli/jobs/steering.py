"""`lahar suspend`, `resume`, `delete`, `hold`, `release`, `top`, `requeue`, `move` and `extend`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from lahar_cli.completion import job_names, queue_names
from lahar_cli.options import AllNamespaces, Context, Kubeconfig, Namespace, WrongUsage
from lahar_cli.target import Target

if TYPE_CHECKING:
    from lahar_cli.jobs.actions import Action

Names = Annotated[list[str] | None, typer.Argument(metavar="[JOB]...", autocompletion=job_names)]
InQueue = Annotated[
    str | None, typer.Option("--queue", "-q", metavar="NAME", help="This queue's jobs.", autocompletion=queue_names)
]
Labels = Annotated[
    str | None, typer.Option("--selector", "-l", metavar="LABELS", help="The jobs with these labels: team=vision.")
]
User = Annotated[str | None, typer.Option("--user", metavar="NAME", help="This person's jobs.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before changing several jobs.")]


def _steer(
    target: Target, action: "Action", names: list[str] | None, selectors: tuple[str | None, ...], *, yes: bool
) -> None:
    """`selectors` are the queue, the user and the labels."""
    from lahar_cli.jobs.actions import steer
    from lahar_client.jobs.finding import bare_name
    from lahar_client.jobs.listing import Choice

    # An unset shell variable must not widen the selection.
    if any(each is not None and not each.strip() for each in selectors):
        raise WrongUsage("-q, -l and --user must not be empty")
    if not (names or any(selectors)):
        raise WrongUsage("name the jobs, or select them with -q, -l or --user")
    choice = Choice(frozenset(map(bare_name, names or ())), *(each or "" for each in selectors))
    target.run(steer, action, names or (), choice, yes=yes)


def _plain_command(verb: str, description: str) -> Callable[..., None]:
    """Make a command with no options of its own. Its action is the class in `actions` that is named like it."""

    def command(
        names: Names = None,
        queue: InQueue = None,
        selector: Labels = None,
        user: User = None,
        yes: Yes = False,
        namespace: Namespace = None,
        all_namespaces: AllNamespaces = False,
        context: Context = None,
        kubeconfig: Kubeconfig = None,
    ) -> None:
        from lahar_cli.jobs import actions

        target = Target(kubeconfig, context, namespace, all_namespaces)
        _steer(target, getattr(actions, verb.title())(), names, (queue, user, selector), yes=yes)

    command.__name__, command.__doc__ = verb, description
    return command


def move(
    to: Annotated[str, typer.Option("--queue", metavar="NAME", help="Where to.", autocompletion=queue_names)],
    names: Names = None,
    queue: Annotated[
        str | None, typer.Option("--from", "-q", metavar="NAME", help="This queue's jobs.", autocompletion=queue_names)
    ] = None,
    selector: Labels = None,
    user: User = None,
    yes: Yes = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Move jobs that have no placed pod to another queue."""
    from lahar_cli.jobs.actions import Move

    if not to:
        raise WrongUsage("--queue must not be empty")
    _steer(Target(kubeconfig, context, namespace, all_namespaces), Move(to), names, (queue, user, selector), yes=yes)


def extend(
    names: Names = None,
    by: Annotated[str, typer.Option(metavar="TIME", help="So much longer, such as 2h or 1d.")] = "",
    time: Annotated[str, typer.Option("--time", metavar="TIME", help="So long in all.")] = "",
    queue: InQueue = None,
    selector: Labels = None,
    user: User = None,
    yes: Yes = False,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Let jobs run longer, up to their queue's ceiling."""
    from lahar_cli.jobs.actions import Extend
    from lahar_client.jobs.values import read_time

    if bool(by) == bool(time):
        raise WrongUsage("give either --by, for so much longer, or --time, for so long in all")
    target, action = Target(kubeconfig, context, namespace, all_namespaces), Extend(read_time(by or time), bool(time))
    _steer(target, action, names, (queue, user, selector), yes=yes)


COMMANDS: tuple[Callable[..., None], ...] = (
    _plain_command("suspend", "Stop jobs and free their room, until they are resumed."),
    _plain_command("resume", "Put suspended jobs back in their queues."),
    _plain_command("hold", "Keep jobs from starting until they are released. They keep their place."),
    _plain_command("release", "Let held jobs start."),
    _plain_command("top", "Put jobs first among their submitter's own. This evicts nobody."),
    move,
    extend,
    _plain_command("requeue", "Stop running jobs and put them at the back of their queues. This costs no retry."),
    _plain_command("delete", "Delete jobs, with their pods."),
)
