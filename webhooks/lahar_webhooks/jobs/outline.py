"""The shape of a Job's spec, for the steps that come before the API server has applied the schema."""

from lahar_api.meta import Count, Json, Model
from lahar_webhooks.findings import readable


class Outline(Model, frozen=True):
    tasks: tuple[Json, ...] = ()
    volumes: tuple[Json, ...] = ()
    plugins: dict[str, list[str]] = {}
    min_available: Count = 0


def outline_of(job: Json) -> Outline | None:
    """Return None for a job that is so misshapen that the schema will refuse it."""
    return readable(job.get("spec"), Outline)
