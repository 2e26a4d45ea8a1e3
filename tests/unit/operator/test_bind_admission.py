import msgspec
import pytest

from lahar_api.admission_rules import AdmissionPolicy, WebhookConfiguration
from lahar_operator.scheduling.bind_admission import BindAdmission


def rule(*resources, group="", operation="CREATE"):
    return {"apiGroups": [group], "operations": [operation], "resources": resources}


def webhooks(*rules):
    return msgspec.convert({"metadata": {"name": "w"}, "webhooks": [{}, {"rules": rules}]}, WebhookConfiguration)


def policy(*rules):
    spec = {"matchConstraints": {"resourceRules": rules}}
    return msgspec.convert({"metadata": {"name": "p"}, "spec": spec}, AdmissionPolicy)


@pytest.mark.parametrize("make", [webhooks, policy])
@pytest.mark.parametrize(
    ("given", "matches"),
    [
        (rule("pods/binding"), True),
        (rule("services", "pods/*"), True),
        (rule("*/binding"), True),
        (rule("*/*", group="*", operation="*"), True),
        (rule("pods", "pods/status"), False),
        (rule("*"), False),
        (rule("*/*", group="apps"), False),
        (rule("pods/binding", operation="UPDATE"), False),
    ],
)
def test_the_rules_that_match_a_bind(make, given, matches):
    assert make(rule("nodes"), given).matches_binds == matches


def test_a_check_counts_for_as_long_as_it_matches(caplog):
    admission, matching, other = BindAdmission(), webhooks(rule("pods/binding")), webhooks(rule("pods"))
    admission.on_change("Mutating", None, matching)
    admission.on_change("Validating", other, matching)
    admission.on_change("Validating", matching, matching)
    assert len(caplog.records) == 2
    admission.on_change("Mutating", matching, None)
    assert admission.checks == {"Validating w"}
    admission.on_change("Validating", matching, other)
    assert not admission.checks
