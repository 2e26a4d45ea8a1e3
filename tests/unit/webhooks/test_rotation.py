"""When a certificate is renewed, and what is trusted meanwhile."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from lahar_webhooks.certificates import issue_certificate
from lahar_webhooks.rotation import OVERLAP_SECONDS, bundle_for, is_due

HOST = "lahar-webhooks.lahar-system.svc"
OLD, NEW = issue_certificate([HOST]), issue_certificate([HOST])


@pytest.mark.parametrize(("days", "due"), [(240, False), (245, True)])
def test_renewal(days, due):
    assert is_due(OLD, datetime.now(UTC) + timedelta(days=days)) == due


BUNDLES = {
    "the first start": ([], 0, [NEW]),
    "the old one stays at first": ([OLD.authority], 0, [OLD, NEW]),
    "nothing is listed twice": ([OLD.authority + NEW.authority, NEW.authority], 5, [OLD, NEW]),
    "the old one goes later": ([OLD.authority + NEW.authority], OVERLAP_SECONDS, [NEW]),
    "a bundle that is none is dropped": ([b"", b"placeholder"], 0, [NEW]),
}


@pytest.mark.parametrize(("registered", "seconds", "trusted"), BUNDLES.values(), ids=BUNDLES)
def test_what_is_trusted(registered, seconds, trusted):
    expected = b"".join(sorted(each.authority for each in trusted))
    assert bundle_for(NEW.authority, registered, trusted_for=seconds) == expected


UNFIT = {
    "another's key": (replace(OLD, key=NEW.key), "KEY_VALUES_MISMATCH"),
    "another's authority": (replace(OLD, authority=NEW.authority), "unable to get local issuer"),
    "not PEM": (replace(OLD, chain=b"hello"), "in PEM"),
    "an authority that is not text": (replace(OLD, authority=b"\xff"), "in PEM"),
    "expired": (issue_certificate([HOST], timedelta(minutes=-1)), "has expired"),
    "for another host": (issue_certificate(["moved.svc"]), f"not valid for '{HOST}'"),
}


@pytest.mark.parametrize(("certificate", "phrase"), UNFIT.values(), ids=UNFIT)
def test_a_certificate_that_the_api_server_would_refuse(certificate, phrase):
    OLD.expect_trusted_for(HOST)
    with pytest.raises(ValueError, match=phrase):
        certificate.expect_trusted_for(HOST)
