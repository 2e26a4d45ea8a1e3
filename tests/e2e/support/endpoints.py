"""Lahar's own HTTP endpoints."""

import urllib3
from prometheus_client.parser import text_string_to_metric_families


def fetch(cluster, path, process="lahar"):
    """Return the status and the text, or 0 while nothing listens."""
    try:
        reply = urllib3.request("GET", cluster.sandbox.http_urls[process] + path, retries=False, timeout=10)
    except urllib3.exceptions.NewConnectionError:
        return 0, ""
    return reply.status, reply.data.decode()


def samples(cluster, process="lahar"):
    families = text_string_to_metric_families(fetch(cluster, "/metrics", process)[1])
    return [sample for family in families for sample in family.samples]


def metric(cluster, name, process="lahar", **labels):
    """The sum of the series that have these labels, or None if there is none."""
    found = [s.value for s in samples(cluster, process) if s.name == name and labels.items() <= s.labels.items()]
    return sum(found) if found else None
