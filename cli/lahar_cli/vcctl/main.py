"""The `vcctl` command."""

from typing import NoReturn

from lahar_cli.invocation import Failure, command_group, invoke
from lahar_cli.printing import say
from lahar_cli.vcctl import flows, jobs, pods, queues

app = command_group(
    "vcctl", "The commands of Volcano's vcctl, for the scripts that use them. People may prefer `lahar`."
)
_GROUPS = (jobs.app, queues.app, pods.app, flows.commands_for("JobFlow"), flows.commands_for("JobTemplate"))
for group in _GROUPS:
    app.add_typer(group)


@app.command()
def version() -> None:
    """Show the version."""
    import platform
    from importlib import metadata

    print("API Version: v1alpha1")
    print(f"Version: lahar {metadata.version('lahar')}")
    print("Git SHA: not recorded")
    print("Built At: not recorded")
    print(f"Go Version: none, Python {platform.python_version()}")
    print(f"Go OS/Arch: {platform.system().lower()}/{platform.machine()}")


def _report(failure: Failure) -> int:
    """Scripts look for this line on standard output, and for this exit code."""
    noun, verb, *_ = *failure.arguments, "", ""
    is_command = verb.isalpha() and any(noun == group.info.name for group in _GROUPS)
    say(f"Failed to {f'{verb} {noun}' if is_command else 'run vcctl'}: {failure.message}")
    return 255


def main() -> NoReturn:
    invoke(app, _report)
