"""`conformance`: the cluster's own pods are never evicted."""

import math

from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Protects
from lahar_scheduler.state.gangs import Member

_CRITICAL = ("system-cluster-critical", "system-node-critical")


class Conformance(Plugin[None], Protects):
    name = "conformance"

    def protected_until(self, member: Member) -> float:
        pod = member.pod
        return math.inf if pod.metadata.namespace == "kube-system" or pod.spec.priority_class_name in _CRITICAL else 0
