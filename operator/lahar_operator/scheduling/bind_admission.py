"""Follows the webhooks and policies that check binds. A pod that is created on its node would get past them."""

import logging
from functools import partial

from lahar_api.admission_rules import AdmissionPolicy, WebhookConfiguration
from lahar_api.kinds import MUTATING_POLICY, VALIDATING_POLICY, WEBHOOK_CONFIGURATIONS
from lahar_operator.reconciling import Host

log = logging.getLogger(__name__)

_Check = WebhookConfiguration | AdmissionPolicy


class BindAdmission:
    def __init__(self) -> None:
        self.checks: set[str] = set()  # By kind and name.

    def follow(self, host: Host) -> None:
        host.watch_if_served(VALIDATING_POLICY, MUTATING_POLICY)
        for policy in (VALIDATING_POLICY, MUTATING_POLICY):
            host.listen(policy, partial(self.on_change, policy.name))
        for webhooks in WEBHOOK_CONFIGURATIONS:
            host.listen(webhooks, partial(self.on_change, webhooks.name))

    def on_change(self, kind: str, old: _Check | None, new: _Check | None) -> None:
        did_match = old is not None and old.matches_binds
        if new and new.matches_binds and not did_match:
            self.checks.add(f"{kind} {new.key}")
            log.warning("No pod starts directly while %s %s applies to pods/binding", kind, new.key)
        elif old and did_match and not (new and new.matches_binds):
            self.checks.discard(f"{kind} {old.key}")
            log.info("%s %s no longer keeps pods from starting directly", kind, old.key)
