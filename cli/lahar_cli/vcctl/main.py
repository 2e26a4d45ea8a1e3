"""The `vcctl` command."""

from typing import NoReturn

import typer

from lahar_cli.main import invoke
from lahar_cli.options import help_if_bare
from lahar_cli.vcctl import flows, jobs, pods, queues

app = typer.Typer(
    name="vcctl",
    help="The commands of Volcano's vcctl, for the scripts that use them. People may prefer `lahar`.",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    callback=help_if_bare,
    invoke_without_command=True,
)
_NOUNS = {
    "job": jobs.app,
    "queue": queues.app,
    "pod": pods.app,
    "jobflow": flows.commands_for("JobFlow"),
    "jobtemplate": flows.commands_for("JobTemplate"),
}
for noun, commands in _NOUNS.items():
    app.add_typer(commands, name=noun, callback=help_if_bare, invoke_without_command=True)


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
