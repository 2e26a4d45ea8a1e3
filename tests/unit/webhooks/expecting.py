"""The check that every table of rules makes."""


def expect(findings, *wanted):
    """There are just these findings, each a path and a phrase, and `"warning"` if it does not refuse."""
    __tracebackhide__ = True
    findings = list(findings)
    assert [(each.path, each.warning) for each in findings] == [(each[0], "warning" in each[2:]) for each in wanted], [
        str(each) for each in findings
    ]
    for finding, (_, phrase, *_) in zip(findings, wanted, strict=True):
        assert phrase in finding.message
