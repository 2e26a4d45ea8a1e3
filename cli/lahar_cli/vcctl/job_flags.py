"""The job that `vcctl job run` makes of its flags."""

from lahar_api.errors import UserError
from lahar_api.meta import Json
from lahar_api.quantities import parse_quantity


def job_from_flags(
    name: str, image: str, minimum: int, replicas: int, requests: str, limits: str, scheduler: str
) -> Json:
    resources = {"requests": _amounts(requests, "--requests"), "limits": _amounts(limits, "--limits")}
    container = {"name": name, "image": image, "imagePullPolicy": "IfNotPresent", "resources": resources}
    template = {
        "metadata": {"name": name, "labels": {"job.volcano.sh": name}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    tasks = [{"replicas": replicas, "template": template}]
    return {"metadata": {"name": name}, "spec": {"minAvailable": minimum, "schedulerName": scheduler, "tasks": tasks}}


def _amounts(text: str, flag: str) -> dict[str, str]:
    amounts = {}
    for part in filter(str.strip, text.split(",")):
        resource, _, quantity = map(str.strip, part.partition("="))
        try:
            parse_quantity(quantity)
        except ValueError as error:
            raise UserError(f"{flag}: cannot read {part!r}; write it like cpu=500m,memory=1Gi") from error
        amounts[resource] = quantity
    return amounts
