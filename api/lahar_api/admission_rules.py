"""Which requests the cluster's admission webhooks and policies are called for."""

from lahar_api.meta import Model, Object

_BINDING = {"pods/binding", "pods/*", "*/binding", "*/*"}  # A plain `*` leaves subresources out.


class Rule(Model, frozen=True):
    api_groups: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()

    @property
    def matches_binds(self) -> bool:
        wanted = ({"", "*"}, self.api_groups), ({"CREATE", "*"}, self.operations), (_BINDING, self.resources)
        return all(names.intersection(given) for names, given in wanted)


class _Webhook(Model, frozen=True):
    rules: tuple[Rule, ...] = ()


class WebhookConfiguration(Object, frozen=True):
    webhooks: tuple[_Webhook, ...] = ()

    @property
    def matches_binds(self) -> bool:
        return any(rule.matches_binds for webhook in self.webhooks for rule in webhook.rules)


class _Constraints(Model, frozen=True):
    resource_rules: tuple[Rule, ...] = ()


class _PolicySpec(Model, frozen=True):
    match_constraints: _Constraints = _Constraints()


class AdmissionPolicy(Object, frozen=True):
    spec: _PolicySpec = _PolicySpec()

    @property
    def matches_binds(self) -> bool:
        return any(rule.matches_binds for rule in self.spec.match_constraints.resource_rules)
