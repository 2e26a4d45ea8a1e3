"""The shape of a Job's spec, for the steps that come before the API server has applied the schema."""

from lahar_api.findings import readable
from lahar_api.meta import Count, Json, Model


class Outline(Model, frozen=True):
    tasks: tuple[Json, ...] = ()
    volumes: tuple[Json, ...] = ()
    plugins: dict[str, list[str]] = {}
    min_available: Count = 0


def outline_of(job: Json) -> Outline | None:
    """Return None for a job that is so misshapen that the schema will refuse it."""
    return readable(job.get("spec"), Outline)


def without_policies(job: Json) -> Json:
    """Policies are read on their own, so that a misspelt event or action hides no other finding."""
    spec = job.get("spec", {})
    if outline := outline_of(job):
        spec = {**spec, "policies": [], "tasks": [{**task, "policies": []} for task in outline.tasks]}
    return {"metadata": job.get("metadata", {}), "spec": spec}
