"""What is filled into a Queue. An update gets the same, so that applying a file again changes nothing."""

from lahar_api.findings import readable
from lahar_api.keys import HIERARCHY, HIERARCHY_WEIGHTS, ROOT_QUEUE
from lahar_api.meta import Json
from lahar_api.queue import Queue


def with_defaults(document: Json) -> Json:
    if not (queue := readable(document, Queue)):
        return document  # The schema refuses it next.
    spec = {"reclaimable": True, **document.get("spec", {})}
    if queue.parent:
        spec["parent"] = queue.parent
    annotations = queue.metadata.annotations
    path, weights = annotations.get(HIERARCHY), annotations.get(HIERARCHY_WEIGHTS)
    if path and weights and path.split("/")[0] != ROOT_QUEUE:
        rooted = {**annotations, HIERARCHY: f"{ROOT_QUEUE}/{path}", HIERARCHY_WEIGHTS: f"1/{weights}"}
        return {**document, "metadata": {**document["metadata"], "annotations": rooted}, "spec": spec}
    return {**document, "spec": spec}
