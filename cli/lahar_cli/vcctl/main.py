"""The `vcctl` command."""

from typing import NoReturn

import typer

from lahar_cli.main import invoke
from lahar_cli.vcctl import flows, jobs, pods, queues

app = typer.Typer(
    name="vcctl",
    help="The commands of Volcano's vcctl, for the scripts that use them. People may prefer `lahar`.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(jobs.app, name="job")
app.add_typer(queues.app, name="queue")
app.add_typer(pods.app, name="pod")
app.add_typer(flows.commands_for("JobFlow"), name="jobflow")
app.add_typer(flows.commands_for("JobTemplate"), name="jobtemplate")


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


def main() -> NoReturn:
    invoke(app, "vcctl")
