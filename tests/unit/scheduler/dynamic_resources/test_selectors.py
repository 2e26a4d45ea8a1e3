"""CEL as Kubernetes has it for devices."""

from itertools import pairwise

import msgspec
import pytest

from lahar_api.devices import ResourceSlice
from lahar_scheduler.plugins.dynamic_resources.devices import Pool
from lahar_scheduler.plugins.dynamic_resources.selectors import Selector, SelectorError
from tests.e2e.support.devices import (
    DRIVER,
    cel,
    claim_template,
    device,
    device_class,
    exactly,
    resource_slice,
    taint_rule,
)
from tests.unit.scheduler.dynamic_resources.world import DeviceWorld, machine, wanting

OWN, MEMORY = f'device.attributes["{DRIVER}"]', f'device.capacity["{DRIVER}"].memory'
TEN = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
LONG = f"'{'a' * 2000}'"


def devices(*listed):
    return Pool([msgspec.convert(resource_slice("n", *listed), ResourceSlice)]).devices.values()


def matches(expression):
    attributes = {"numa": 1, "ecc": True, "driver": {"version": "1.10.0-rc.2"}, "pci.example.com/root": "r0"}
    [card] = devices(device("gpu-0", attributes=attributes, capacity={"memory": {"value": "80Gi"}}))
    return Selector(expression).matches(card)


@pytest.mark.parametrize(
    "expression",
    [
        f'device.driver == "{DRIVER}" && !device.allowMultipleAllocations',
        f'{OWN}.model in ["h100", "h200"] && {OWN}.numa < 2 && {OWN}.ecc',
        'device.attributes["pci.example.com"].root == "r0"',
        '!has(device.attributes["unknown.example.com"].model)',
        '!has(device.attributes[ "unknown.example.com" ].model)',
        '!("unknown.example.com" in device.attributes)',
        f"{OWN}.?cores.orValue(0) == 0",
        f'cel.bind(own, {OWN}, own.model.upperAscii().startsWith("H1") && own.model.matches("^h[0-9]+$"))',
        f'{MEMORY}.compareTo(quantity("40Gi")) > 0 && {MEMORY} == quantity("81920Mi")',
        f'{MEMORY}.sub(quantity("79Gi")).asInteger() == 1073741824 && isQuantity("1k") && !isQuantity("one")',
        f'{OWN}.driver.isGreaterThan(semver("1.9.0")) && {OWN}.driver.isLessThan(semver("1.10.0"))',
        f'{OWN}.driver.minor() == 10 && semver("v1.2", true) == semver("1.2.0")',
        f'{OWN}.exists(name, name == "ecc") && "a.all(".size() == 6',
        f"[{OWN}.numa, 3].max() == 3 && [1, 2].sum() == 3 && [1, 2].isSorted()",
        f'{OWN}.model.find("[0-9]+") == "100" && "1a2".findAll("[0-9]") == ["1", "2"]',
        f"{OWN}.numa < 1.5",
        f'{OWN}.model.replace("0", "x") == "h1xx" && "aa".replace("a", "", 1) == "a" && matches("ab", "b$")',
        '"a-b".split("-").join("+") == "a+b" && ["a", "b"].join() == "ab" && "x.join(".size() == 7',
    ],
)
def test_what_holds(expression):
    assert matches(expression)
    assert not matches(f"!({expression})")


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        (" && ".join(['isQuantity("1")'] * 101), "CEL cost limit exceeded"),
        ("'a'.find('(') == ''", "CEL runtime error"),
        ("'a'.matches('(')", "CEL runtime error: invalid regular expression: missing"),
        ("'a'.replace(1, 2) == ''", "CEL compile error: .* 'replace'"),
        (r"'a'.matches(r'\pL{400}') || true", "CEL cost limit exceeded: a regular expression"),
        (f"{LONG}.replace('', {LONG}).replace('', {LONG}) == ''", "CEL cost limit exceeded: a text"),
        (f"{LONG}.split('').join({LONG}).split('').join({LONG}) == ''", "CEL cost limit exceeded: a text"),
        (f"cel.bind(a, {LONG}, (a + a + a + a + a + a).split('').size() > 0)", "CEL cost limit exceeded: a text"),
        ("strings.quote(" * 25 + "''" + ")" * 25 + " == ''", "CEL cost limit exceeded"),
        (f"{OWN}.?ecc", "CEL runtime error"),
        ("[].min() == 0", "CEL runtime error"),
        ("device.driver ==", "CEL compile error"),
        ("isURL('x')", "CEL compile error: undeclared reference to 'isURL'"),
        (f"{OWN}.cores > 1", "CEL runtime error: .*cores"),
        (f"{OWN}.model", "the result is not true or false"),
        (f'{MEMORY}.isLessThan(quantity("much"))', "CEL runtime error"),
        ("".join(f"{TEN}.all({name}, " for name in "abcdef") + "true))))))", "CEL cost limit exceeded"),
        ("".join(f"{TEN}.all({name}, " for name in "abcdef") + "true)))))) || true", "CEL cost limit exceeded"),
        (
            "cel.bind(a, [1], " + "cel.bind(a, a + a + a + a, " * 12 + "a.size() > 0" + ")" * 13,
            "CEL cost limit exceeded",
        ),
        ("['x']" + ".map(s, s + s + s + s)" * 16 + ".size() > 0", "CEL cost limit exceeded"),
        ("'aaaa'" + ".replace('a', 'aaaaaaaa')" * 12 + ".size() > 0", "CEL cost limit exceeded"),
    ],
    ids=lambda text: text[:60],
)
def test_what_fails(expression, error):
    with pytest.raises(SelectorError, match=error):
        matches(expression)


@pytest.mark.parametrize(
    "expression",
    [
        f'{OWN}.model == "h100"',
        f'{OWN}["model"] == "h100"',
        f'cel.bind(d, device, d.attributes["{DRIVER}"].model == "h100")',
    ],
)
def test_a_remembered_result_is_not_taken_for_another_devices(expression):
    assert list(map(Selector(expression).matches, devices("h100", "a100", "h100"))) == [True, False, True]


@pytest.mark.parametrize(
    "objects",
    [
        [device_class("other", "true")],
        [taint_rule("r", {"selectors": cel("false")})],
        [claim_template("t", exactly(1, "false")), wanting("t")],
    ],
    ids=["of a class", "of a taint rule", "of a claim"],
)
def test_the_host_can_renew_its_lease_between_the_devices_that_a_selector_is_tried_on(objects, monkeypatch):
    steps = []
    world = DeviceWorld(*machine("n", "h100", "a100", "l4"), checkpoint=lambda: steps.append("pause")).run()
    monkeypatch.setattr(Selector, "matches", lambda self, device: steps.append("match"))
    world.run(*objects)
    assert "match" in steps
    assert ("match", "match") not in pairwise(steps)


def test_a_selector_that_is_costly_on_every_device_is_given_up_early_and_holds_up_only_its_pod(monkeypatch):
    evaluated, evaluate = [], Selector._evaluate
    monkeypatch.setattr(Selector, "_evaluate", lambda self, one: evaluated.append(self) or evaluate(self, one))
    costly = " && ".join([f'{OWN}.model.matches("^m")'] * 30)
    machines = (each for n in range(100) for each in machine(f"n{n}", *(f"m{n}-{at}" for at in range(8))))
    world = DeviceWorld(*machines).run()
    world.run(claim_template("costly", exactly(1, costly)), wanting("costly", "greedy"))
    assert "too long on all devices together" in world.waiting("greedy").message
    assert len(evaluated) < 400
    world.run(claim_template("one", exactly(1, f'{OWN}.model.matches("^m59-7$")')), wanting("one", "choosy"))
    assert [each.partition("/")[0] for each in world.devices()] == ["n59"]
