"""A test's own record of how long pods held their nodes, to check the accounts against."""

import json
import math
import threading
import time
from collections import Counter
from datetime import datetime

import urllib3

from lahar_sandbox.api import Refused


def seconds_held(pod, gone=None, since=0):
    """From its binding until its containers ended or, failing that, until `gone`. No time before `since` counts."""
    status, meta = pod["status"], pod["metadata"]
    if "lahar.sh/direct-start" in meta["annotations"]:
        bound = meta["creationTimestamp"]
    else:
        bound = next(each["lastTransitionTime"] for each in status["conditions"] if each["type"] == "PodScheduled")
    ends = [
        end["finishedAt"] for each in status.get("containerStatuses", ()) if (end := each["state"].get("terminated"))
    ]
    ended = datetime.fromisoformat(max(ends)).timestamp() if ends else int(gone)
    return max(0, ended - max(since, datetime.fromisoformat(bound).timestamp()))


class PodRecord:
    """Watches the bound pods of a namespace, through outages, for as long as it is entered."""

    def __init__(self, api):
        self._api, self._path = api, api.path("Pod")
        self._pods, self._gone = {}, {}
        self._stopping = threading.Event()

    def __enter__(self):
        threading.Thread(target=self._follow, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopping.set()

    def cpu_seconds_by_queue(self, since=0, gone_by=math.inf):
        used = Counter()
        for uid, pod in list(self._pods.items()):
            cpus = int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])
            queue = pod["metadata"]["annotations"]["volcano.sh/queue-name"]
            if (gone := self._gone.get(uid, time.time())) <= gone_by:
                used[queue] += cpus * seconds_held(pod, gone, since)
        return used

    def _follow(self):
        pool = urllib3.PoolManager(ssl_context=self._api.tls, retries=False)
        while not self._stopping.wait(0.05):
            try:
                listed = self._api.call("GET", self._path, fieldSelector="spec.nodeName!=")
                present = {pod["metadata"]["uid"]: pod for pod in listed["items"]}
                self._gone = dict.fromkeys(self._pods.keys() - present.keys(), time.time()) | self._gone
                self._pods |= present
                self._watch(pool, listed["metadata"]["resourceVersion"])
            except (Refused, ConnectionError, urllib3.exceptions.HTTPError):
                continue

    def _watch(self, pool, version):
        query = {"watch": "true", "resourceVersion": version, "fieldSelector": "spec.nodeName!="}
        url, headers = self._api.server + self._path, self._api.authorization
        for line in pool.request("GET", url, fields=query, headers=headers, preload_content=False):
            if (event := json.loads(line)).get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                return
            uid = event["object"]["metadata"]["uid"]
            self._pods[uid] = event["object"]
            if event["type"] == "DELETED":
                self._gone[uid] = time.time()
