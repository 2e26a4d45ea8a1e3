"""`lahar profile`, and the option `--profile` of the commands that take a scheduler configuration."""

from typing import Annotated

import typer

from lahar_api.profiles import ProfileName
from lahar_cli.options import WrongUsage

Profile = Annotated[ProfileName | None, typer.Option(help="A built-in scheduler configuration.")]


def profile(name: Annotated[ProfileName, typer.Argument(metavar="NAME", help=", ".join(ProfileName))]) -> None:
    """Print a built-in scheduler configuration, as a file to start from."""
    from lahar_scheduler.profiles import PROFILES

    print(PROFILES[name], end="")


def refuse_both(profile: str | None, scheduler_conf: object) -> None:
    if profile and scheduler_conf:
        raise WrongUsage(f"give --profile or --scheduler-conf, not both; `lahar profile {profile}` prints it to edit")
