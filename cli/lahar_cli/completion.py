"""Names for the shell to complete."""

from typing import Literal

import typer

from lahar_api.errors import UserError
from lahar_cli.target import Target

_PATIENCE_SECONDS = 2


def job_names(context: typer.Context, incomplete: str) -> list[str]:
    return _names("JOB", context, incomplete)


def queue_names(context: typer.Context, incomplete: str) -> list[str]:
    return _names("QUEUE", context, incomplete)


def _names(kind: Literal["JOB", "QUEUE"], context: typer.Context, start: str) -> list[str]:
    import asyncio

    from lahar_api import kinds

    given = context.params
    target = Target(given.get("kubeconfig"), given.get("context"), given.get("namespace"))
    try:
        found = target.run(lambda each: asyncio.wait_for(each.all(getattr(kinds, kind)), _PATIENCE_SECONDS))
    except (UserError, TimeoutError):
        return []
    return [each.metadata.name for each in found if each.metadata.name.startswith(start)]
