from xml.etree import ElementTree

import pytest

from benchmarks import chart
from benchmarks.results import summarize
from benchmarks.rows import ROWS
from benchmarks.workloads import Size


def result(**rates):
    runs = {system: [{"pods_per_s": rate} for rate in own] for system, own in rates.items()}
    return summarize(ROWS["small-jobs"], Size(1, 1, 1), runs)


CASES = {
    "a target is met at its bound": ({"lahar": [90], "kube": [100]}, [(0.9, True)]),
    "one lucky run does not meet it": ({"lahar": [70, 900, 60], "kube": [100]}, [(0.7, False)]),
    "there is no verdict without the rival": ({"lahar": [80]}, []),
}


@pytest.mark.parametrize(("rates", "verdicts"), CASES.values(), ids=CASES)
def test_targets_are_judged_on_medians(rates, verdicts):
    assert [(verdict.measured, verdict.met) for verdict in result(**rates).verdicts] == verdicts


def test_bars_are_as_long_as_their_medians():
    svg = ElementTree.fromstring(chart.draw([result(lahar=[40, 50, 90], kube=[100])]))
    lahar, kube = (float(bar.get("width")) for bar in svg.findall("{*}g/{*}rect"))
    assert lahar / kube == 0.5


def test_scaling_keeps_the_size_of_a_job_while_it_can():
    assert Size(1000, 20, 500).scaled(0.1) == Size(100, 2, 500)
    assert Size(1000, 20, 500).scaled(0.01) == Size(10, 1, 100)
