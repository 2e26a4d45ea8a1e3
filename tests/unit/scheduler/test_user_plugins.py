"""Users' own plugins: what each interface does, and that a faulty one holds up only the gangs it was asked about."""

import asyncio
import itertools
import sys
from types import ModuleType

import pytest
from greenlet import GreenletExit

from lahar.plugins import Admit, Filter, Limit, Order, Protect, Quota, Score
from lahar_scheduler.configuration import ConfigurationError, parse_configuration
from lahar_scheduler.framework.adapters import RETRY_SECONDS
from lahar_scheduler.framework.handle import Stopwatch
from lahar_scheduler.plan import PluginFailed
from tests.e2e.support.objects import job, node, task
from tests.unit.scheduler.installing import write_entry_points
from tests.unit.scheduler.sharing import TREE, conf, cpu_queue, elastic, gang, world_of


@pytest.fixture
def using(tmp_path, monkeypatch):
    """Install a class as the plugin `mine`, and return a configuration that names it."""

    def install(plugin, actions="", **entry):
        module = ModuleType("my_module")
        module.Mine = plugin
        monkeypatch.setitem(sys.modules, "my_module", module)
        write_entry_points(tmp_path, {"mine": "my_module:Mine"})
        monkeypatch.syspath_prepend(tmp_path)
        return conf({"name": "mine", **entry}, actions=actions)

    return install


def in_namespace(namespace, document):
    return document | {"metadata": document["metadata"] | {"namespace": namespace}}


class NotOnBad(Filter):
    refusal = "had a bad link"

    def allows(self, pod, node):
        return node.labels.get("link") != "bad"


def test_a_filter_keeps_pods_off_nodes_and_says_so(using):
    world = world_of(using(NotOnBad), node("a", labels={"link": "bad"}), gang("j"))
    assert world.waiting("j").cause == "Plugin"
    assert "1 had a bad link (plugin mine)" in world.waiting("j").message
    assert world.patch("Node", "a", {"metadata": {"labels": {"link": "good"}}}).run().counts == {"j": 1}


def test_a_filter_is_asked_once_for_each_node_and_kind_of_pod(using):
    asked = []

    class Counting(Filter):
        def allows(self, pod, node):
            asked.append((pod.requests["cpu"], node.name))
            return True

    world = world_of(using(Counting), node("a", cpu=50), node("b", cpu=50), *(gang(f"j{n}", 5) for n in range(4)))
    assert sum(world.counts.values()) == 20
    assert sorted(asked) == [(1, "a"), (1, "b")]


def test_a_switch_turns_it_off(using):
    world = world_of(using(NotOnBad, enablePredicate=False), node("a", labels={"link": "bad"}), gang("j"))
    assert world.counts == {"j": 1}


def test_a_reload_adds_and_removes_it(using):
    world = world_of(conf(), node("a", labels={"link": "bad"}))
    assert world.configure(using(NotOnBad)).run(gang("j")).counts == {}
    assert world.configure(conf()).run().counts == {"j": 1}


class ByTeam(Filter):
    pod_labels = ("team",)

    def allows(self, pod, node):
        return pod.labels.get("team") == node.name


def test_pods_are_told_apart_by_the_labels_that_a_plugin_lists_even_after_a_reload(using):
    jobs = (job(name, task("w", labels={"team": name})) for name in "ab")
    world = world_of(conf(), *jobs).configure(using(ByTeam)).run(node("a"), node("b"))
    assert world.placed() == {"a-w-0": "a", "b-w-0": "b"}


def test_reading_a_label_that_is_not_listed_is_an_error(using):
    world = world_of(using(type("Forgetful", (ByTeam,), {"pod_labels": ()})), node("a"), gang("j"))
    assert "to read 'team', list it in the plugin's pod_labels" in world.waiting("j").message


@pytest.mark.parametrize("best", "abc")
def test_a_score_chooses_the_node(using, best):
    class Prefers(Score):
        def __init__(self, name):
            self.name = name

        def score(self, pod, node):
            return 100 * (node.name == self.name)

    world = world_of(using(Prefers, arguments={"name": best}), *map(node, "abc"), gang("j"))
    assert world.placed() == {"j-w-0": best}


class LargestFirst(Order):
    def rank(self, gang):
        return -gang.min_resources["cpu"]


def test_an_order_goes_before_age_and_after_the_plugins_above_it(using):
    world = world_of(using(LargestFirst), gang("small", cpu=3), gang("large", cpu=4))
    assert world.run(node("a", cpu=4)).counts == {"large": 1}
    world.run(gang("huge", cpu=4), gang("urgent", cpu=2, priority="high"))
    assert world.finish("large").run().counts == {"urgent": 1}


def test_an_objection_holds_a_job_back_until_it_is_withdrawn(using):
    class NotYet(Admit):
        def objection(self, gang, now):
            return "jobs rest for five minutes" if (now - gang.created).total_seconds() < 300 else None

    world = world_of(using(NotYet), node("a"), gang("j")).wait(290)
    assert (world.pods("j"), world.waiting("j").message) == ({}, "jobs rest for five minutes (plugin mine)")
    assert world.wait(10 + RETRY_SECONDS).counts == {"j": 1}


def test_equal_jobs_are_judged_each_by_itself(using):
    class Approved(Admit):
        def objection(self, gang, now):
            return None if "approved" in gang.annotations else "it is not approved"

    world = world_of(using(Approved), node("a"), gang("first"), gang("second"))
    world.patch("Job", "second", {"metadata": {"annotations": {"approved": ""}}})
    assert world.run().counts == {"second": 1}


class PerNamespace(Limit):
    def quota(self, gang):
        return Quota(f"namespace {gang.namespace}", {"cpu": 3})


def test_a_quota_limits_the_gangs_that_share_its_name_also_after_a_restart(using):
    jobs = gang("a", 2), gang("b", 2), in_namespace("other", elastic("c", 5))
    world = world_of(using(PerNamespace), node("n", cpu=20), *jobs)
    assert world.counts == world.restart().run().counts == {"a": 2, "c": 3}
    expected = "namespace ns has a quota of 3 CPUs, with 2 in use and 2 more needed (plugin mine)"
    assert world.waiting("b").message == expected
    assert world.finish("a").run().counts == {"b": 2, "c": 3}


def test_a_gang_does_not_wait_behind_an_equal_one_with_less_of_the_same_quota(using):
    class Graded(Limit):
        def quota(self, gang):
            return Quota("all", {"cpu": {"poor": 1, "rich": 2}.get(gang.name, 9)})

    world = world_of(using(Graded), node("n", cpu=9), gang("x"), gang("y")).run(gang("poor"), gang("rich"))
    assert world.finish("x").run().counts == {"y": 1, "rich": 1}


def test_a_running_gang_counts_in_its_quota_once_the_plugin_answers(using):
    plugin = faulty(Limit, lambda: 1 / 0, Quota("all", {"cpu": 1}))
    world = world_of(conf(), node("n"), in_namespace("bad", gang("a"))).configure(using(plugin)).run()
    plugin.broken = False
    assert world.wait(RETRY_SECONDS + 1).run(gang("b")).counts == {"a": 1}


@pytest.mark.parametrize("resources", [{"cpu": -1}, {"cpu": True}, {"cpu": "many"}, {1: 1}, None], ids=str)
def test_a_quota_of_nonsense_is_an_error(using, resources):
    plugin = faulty(Limit, lambda: Quota("q", resources))
    world = world_of(using(plugin), node("n"), in_namespace("bad", gang("a")))
    assert world.waiting("bad/a").cause == "PluginError"


def test_a_gang_at_its_quota_preempts_within_it(using):
    world = world_of(using(PerNamespace, "preempt"), node("n", cpu=20), elastic("low", 3))
    assert world.run(gang("high", 2, priority="high")).counts == {"low": 1, "high": 2}


class Young(Protect):
    def protects(self, gang, now):
        return (now - gang.created).total_seconds() < 300


def test_a_protected_gang_borrows_no_guarantee_until_its_protection_ends(using):
    using(Young)
    queues = cpu_queue("owner", 2, guarantee=2), cpu_queue("p", 1), cpu_queue("q", 1)
    jobs = gang("a", 2, queue="p"), gang("b", 2, queue="q")
    world = world_of(conf(TREE, "mine", actions="reclaim"), node("n", cpu=4), *queues, *jobs)
    assert world.wait(250).counts == {"a": 2}
    assert world.wait(60 + RETRY_SECONDS).counts == {"a": 2, "b": 2}


def test_a_protected_gang_is_evicted_only_once_its_protection_ends(using):
    world = world_of(using(Young, "preempt"), node("a", cpu=1), gang("low")).run(gang("high", priority="high"))
    assert world.wait(250).counts == {"low": 1}
    assert "plugin mine protects" in world.waiting("high").message
    assert world.wait(60 + RETRY_SECONDS).counts == {"high": 1}


def faulty(interface, fault, quota=None):
    """A plugin that has the fault for namespace `bad`, and is harmless otherwise."""
    method, harmless = {
        Filter: ("allows", True),
        Score: ("score", 0),
        Order: ("rank", 0),
        Admit: ("objection", None),
        Limit: ("quota", quota),
    }[interface]

    def answer(self, subject, *_):
        return fault() if subject.namespace == "bad" and self.broken else harmless

    return type("Faulty", (interface,), {method: answer, "broken": True})


class Unprintable(Exception):
    def __str__(self):
        return self.missing

    def throw(self):
        raise self


def throw(error):
    raise error


FAULTS = {
    "CancelledError": lambda: throw(asyncio.CancelledError),
    "BaseException": lambda: throw(BaseException),
    "Unprintable": lambda: Unprintable().throw(),
    "ZeroDivisionError": lambda: 1 / 0,
    "SystemExit": sys.exit,
    "it returned [1]": lambda: [1],
    "it returned nan": lambda: float("nan"),
}


@pytest.mark.parametrize(("interface", "words"), list(itertools.product([Filter, Score, Order, Admit, Limit], FAULTS)))
def test_a_fault_holds_up_only_the_gangs_that_it_is_about(using, interface, words):
    plugin = faulty(interface, FAULTS[words])
    world = world_of(using(plugin), node("a"), in_namespace("bad", gang("first")), gang("second"))
    assert world.counts == {"second": 1}
    reason = world.waiting("bad/first")
    assert (reason.cause, "plugin mine failed" in reason.message, words in reason.message) == ("PluginError", 1, 1)
    assert [each.plugin for each in world.made(PluginFailed)] == ["mine"]
    plugin.broken = False
    assert world.wait(RETRY_SECONDS + 1).counts == {"first": 1, "second": 1}


@pytest.mark.parametrize("interruption", [GreenletExit, KeyboardInterrupt])
def test_what_stops_the_scheduler_is_no_fault_of_a_plugin(using, interruption):
    with pytest.raises(interruption):
        world_of(using(faulty(Filter, lambda: throw(interruption))), node("a"), in_namespace("bad", gang("first")))


def test_a_victim_that_a_plugin_fails_on_is_left_alone(using):
    class Broken(Protect):
        def protects(self, gang, now):
            return None if gang.name == "safe" else False

    world = world_of(using(Broken, "preempt"), node("a", cpu=2), gang("safe"), gang("other"))
    world.run(gang("one", priority="high"), gang("two", priority="high"))
    assert world.counts == {"safe": 1, "one": 1}
    assert "plugin mine failed: TypeError: it returned None" in world.waiting("two").message


def test_a_plugin_cannot_change_what_it_is_shown(using):
    class Meddling(Filter):
        def allows(self, pod, node):
            node.labels["link"] = "bad"

    world = world_of(using(Meddling), node("a"), gang("j"))
    assert (world.waiting("j").cause, "link" in world.get("Node", "a").metadata.labels) == ("PluginError", False)


def test_time_is_summed_for_each_plugin(using):
    watch = Stopwatch(itertools.count().__next__)
    world_of(using(NotOnBad), node("a"), gang("j"), stopwatch=watch)
    assert watch.seconds["mine"] > 0
    assert watch.seconds["predicates"] > 0
    assert "binpack" not in watch.seconds


REFUSED = {
    "must be a class that inherits one of Filter": (print, {}),
    "abstract method": (type("Empty", (Filter,), {}), {}),
    "takes no arguments": (NotOnBad, {"arguments": {"colour": "red"}}),
    "SystemExit: no licence": (type("Exits", (NotOnBad,), {"__init__": lambda _: sys.exit("no licence")}), {}),
    "CancelledError": (type("Cancels", (NotOnBad,), {"__init__": lambda _: throw(asyncio.CancelledError)}), {}),
    "refusal must be text": (type("Mute", (NotOnBad,), {"refusal": None}), {}),
    "pod_labels must be a list of keys": (type("One", (NotOnBad,), {"pod_labels": "team"}), {}),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_plugin_that_cannot_be_made_refuses_the_file(using, words):
    plugin, entry = REFUSED[words]
    with pytest.raises(ConfigurationError, match=f"plugin mine .*{words}"):
        parse_configuration(using(plugin, **entry))


def test_a_plugin_that_exits_when_imported_refuses_the_file(tmp_path, monkeypatch):
    (tmp_path / "exiting.py").write_text("raise SystemExit('no licence')")
    write_entry_points(tmp_path, {"mine": "exiting:Mine"})
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ConfigurationError, match="cannot be loaded from exiting:Mine: SystemExit: no licence"):
        parse_configuration(conf("mine"))


def test_an_installed_plugin_with_a_built_in_name_is_warned_of(tmp_path, monkeypatch):
    write_entry_points(tmp_path, {"sla": "my_module:Mine"})
    monkeypatch.syspath_prepend(tmp_path)
    [warning] = parse_configuration(conf("sla")).warnings
    assert "plugin sla is built in, so the installed my_module:Mine is not used" in warning.message
    assert not parse_configuration(conf("binpack")).warnings


def test_a_misspelt_name_is_told_the_installed_one(using):
    [warning] = parse_configuration(using(NotOnBad).replace("mine", "mines")).warnings
    assert "did you mean mine?" in warning.message
