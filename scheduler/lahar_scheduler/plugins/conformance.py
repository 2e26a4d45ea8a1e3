"""`conformance`: the cluster's own pods are never evicted."""

import math

from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import Protects
from lahar_scheduler.state.gangs import Member

_CRITICAL = ("system-cluster-critical", "system-node-critical")


class Conformance(Plugin[None], Protects):
    name = "conformance"

    def protected_until(self, member: Member) -> float:
        return math.inf if self.may_protect(member) else 0

    def may_protect(self, member: Member) -> bool:
        namespace = member.gang.namespace if member.gang else member.pod.metadata.namespace
        return namespace == "kube-system" or member.pod.spec.priority_class_name in _CRITICAL
