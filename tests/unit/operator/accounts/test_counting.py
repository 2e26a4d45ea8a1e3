"""The meter and the ledger, fed from a store, with leaders that come and go."""

import random
from datetime import date

import msgspec
import pytest

from lahar_api import keys
from lahar_api.accounts import Account, StoredPage, document_of, page_in
from lahar_api.kinds import JOB, POD, POD_GROUP, RESOURCE_CLAIM
from lahar_api.people import SUBMITTED_BY
from lahar_api.pod import MadeClaim, PodResourceClaim
from lahar_client.accounts import sum_up
from lahar_kube.decoding import convert
from lahar_kube.store import Store
from lahar_operator.accounts.following import Follower
from lahar_operator.accounts.ledger import PAGE_BYTES, Ledger, first_day_kept, midnight_before
from lahar_operator.accounts.meter import Use
from lahar_operator.accounts.metrics import USAGE, UsageCounter
from lahar_sandbox.pod_life import api_time
from tests.e2e.support import devices

HOUR = 3600
MIDNIGHT = midnight_before(date(2026, 3, 2))


class Site:
    """Times are in hours after MIDNIGHT."""

    def __init__(self):
        self.store, self.stored, self.now, self.follower = Store(), {}, MIDNIGHT, None
        self.store.listen(POD, lambda old, new: self.follower and self.follower.on_pod(old, new, self.now))
        self.store.listen(POD_GROUP, lambda old, new: self.follower and self.follower.on_group(old, new, self.now))
        self.group("g")
        self.lead()

    def at(self, hours):
        self.now = MIDNIGHT + round(hours * HOUR)
        return self

    def group(self, name, queue="q", user="user-a"):
        meta = {"name": name, "namespace": "ns", "uid": name, "annotations": {SUBMITTED_BY: user}}
        self.store.put(POD_GROUP, convert(POD_GROUP, {"metadata": meta, "spec": {"queue": queue}}))

    def put(self, pod):
        self.store.put(POD, pod)

    def crash(self):
        self.follower = None

    def lead(self, deleted=(), groups=()):
        pages = [page_in(each) for each in self.stored.values()]
        self.ledger = Ledger([page for page in pages if page.day == max(each.day for each in pages)], self.now)
        self.follower = Follower(self.store, frozenset({"volcano"}))
        self.follower.catch_up(self.ledger.begins, deleted, groups, self.now)

    def write(self, lands=lambda page: True, *, answered=True):
        self.ledger.enter(self.follower.meter.read(self.now), self.now)
        for batch in self.ledger.unwritten({}):
            landed = [page for page in batch if lands(page)]
            self.stored |= {page.name: msgspec.convert(document_of(page, "lahar"), StoredPage) for page in landed}
            if landed != batch or not answered:
                return
        self.ledger.note_written()

    def hours(self, *by):
        usage = sum_up(map(page_in, self.stored.values()), by, {})
        return {"/".join(key): hours["cpu"] for key, hours in usage.hours.items()} if by else usage.hours[()]["cpu"]


def pod(name="p", bound=0, ended=None, group="g", cpu=1, scheduler="volcano", meta=None, **status):
    def time(hours):
        return api_time(MIDNIGHT + round(hours * HOUR))

    state = {"running": {}} if ended is None else {"terminated": {"finishedAt": time(ended)}}
    if "started" in status:
        status["startTime"] = time(status.pop("started"))
    status = {
        "phase": "Running" if ended is None else "Succeeded",
        "conditions": [{"type": "PodScheduled", "status": "True", "lastTransitionTime": time(bound)}],
        "containerStatuses": [{"name": "c", "state": state}],
    } | status
    metadata = {"name": name, "namespace": "ns", "uid": name, "annotations": {keys.GROUP_NAME: group}} | (meta or {})
    containers = [{"name": "c", "resources": {"requests": {"cpu": cpu}}}]
    spec = {"nodeName": "n", "schedulerName": scheduler, "containers": containers}
    return convert(POD, {"metadata": metadata, "spec": spec, "status": status})


@pytest.fixture
def site():
    return Site()


ENDS = {
    "when its containers say": (pod(ended=2), 2),
    "when it is seen, if they do not": (pod(phase="Failed"), 3),
    "not when its init container did": (
        pod(phase="Failed", initContainerStatuses=[{"state": {"terminated": {"finishedAt": api_time(MIDNIGHT)}}}]),
        3,
    ),
    "later by as much as its node's clock is slow": (pod(started=-5, ended=-3), 2),
    "no later than now, if that clock is fast": (pod(ended=9), 3),
}


@pytest.mark.parametrize(("last", "hours"), ENDS.values(), ids=ENDS)
def test_a_pod_ends(site, last, hours):
    site.put(pod())
    site.at(3).put(last)
    site.at(4).write()
    assert site.hours() == hours


def test_a_pod_that_was_created_on_its_node_counts_from_then_whatever_its_kubelet_says(site):
    notes = {keys.GROUP_NAME: "g", keys.DIRECT_START: "true"}
    site.put(pod(bound=2, meta={"annotations": notes, "creationTimestamp": api_time(MIDNIGHT)}))
    site.at(4).write()
    assert site.hours() == 4


def test_only_pods_that_lahar_places_count(site):
    for each in (pod("ours", cpu="500m"), pod("theirs", scheduler="default-scheduler"), pod("alone", group="")):
        site.put(each)
    site.at(2).write()
    assert site.hours("queue", "namespace", "user") == {"q/ns/user-a": 1}


def test_a_deleted_pod_keeps_its_account_though_its_group_goes_first(site):
    site.put(pod())
    site.at(1).store.remove(POD_GROUP, site.store.get(POD_GROUP, "ns/g"))
    site.at(2).store.remove(POD, pod())
    site.at(5).write()
    assert site.hours("queue", "user") == {"q/user-a": 2}


def test_a_move_and_a_resize_count_from_then_on(site):
    site.put(pod())
    site.at(1).group("g", queue="other")
    site.at(2).put(pod(cpu=4))
    site.at(3).write()
    assert site.hours("queue") == {"q": 1, "other": 5}


def test_a_move_that_nobody_saw_counts_nothing_twice(site):
    site.put(pod())
    site.at(2).write()
    site.crash()
    site.group("g", queue="other")
    site.at(3).lead()
    site.write()
    assert site.hours("queue") == {"q": 2, "other": 1}


def test_an_outage_of_days_is_made_up_for_day_by_day(site):
    site.put(pod("long"))
    site.at(22).write()
    site.crash()
    site.put(pod("long", ended=50))
    site.put(pod("unseen", bound=23, ended=25))
    for _ in range(2):
        site.at(80).lead()
        site.write()
        assert site.hours("day") == {"2026-03-02": 25, "2026-03-03": 25, "2026-03-04": 2}


def test_an_end_that_is_told_after_midnight_is_taken_back(site):
    site.put(pod())
    site.at(27).write()
    site.put(pod(ended=23))
    site.write()
    assert site.hours("day") == {"2026-03-02": 23, "2026-03-03": 0}


def test_a_finished_pod_without_a_time_is_not_counted_again(site):
    site.put(pod())
    site.at(1).put(pod(phase="Succeeded"))
    site.write()
    site.at(5).lead()
    site.at(6).put(pod(phase="Succeeded", reason="touched"))
    site.write()
    assert site.hours() == 1


def test_a_job_that_finished_unseen_is_its_submitter_s_whatever_its_pod_says(site):
    site.crash()
    job = convert(
        JOB, {"metadata": {"name": "j", "namespace": "ns", "uid": "j", "annotations": {SUBMITTED_BY: "user-b"}}}
    )
    site.store.put(JOB, job)
    notes = {keys.GROUP_NAME: "gone", keys.QUEUE_NAME: "team", SUBMITTED_BY: "user-c"}
    site.put(pod("j-0", ended=1, meta=JOB.metadata_under(job, "j-0") | {"annotations": notes}))
    site.put(pod("orphan", ended=2, meta={"annotations": notes}))
    site.at(3).lead()
    site.write()
    assert site.hours("queue", "user") == {"team/user-b": 1, "team/ns": 2}


def test_pods_deleted_during_a_failover_count_once(site):
    group = site.store.get(POD_GROUP, "ns/g")
    site.put(pod("gone"))
    site.at(1).write()
    site.crash()
    site.store.remove(POD, pod("gone"))
    site.store.remove(POD_GROUP, group)
    site.at(3).lead([pod("gone", ended=2), pod("not shown yet", bound=2, ended=3)], [group])
    site.put(pod("not shown yet", bound=2))
    site.at(4).write()
    assert site.hours("queue", "user") == {"q/user-a": 3}


@pytest.mark.parametrize("seed", range(10))
def test_whichever_writes_are_lost_and_whenever_leaders_die_the_sums_are_exact(site, seed, monkeypatch):
    monkeypatch.setattr("lahar_operator.accounts.ledger.PAGE_BYTES", 200)
    dice, people = random.Random(seed), [f"user-{n}" for n in range(9)]
    lives = {f"p{n}": (dice.choice(people), *sorted(dice.sample(range(1, 70), 2))) for n in range(25)}
    for person in people:
        site.group(person, user=person)
    for hour in range(1, 72):
        site.at(hour)
        for name, (person, bound, ended) in lives.items():
            if hour in (bound, ended):
                site.put(pod(name, bound, ended if hour == ended else None, group=person))
        site.write(lambda page: dice.random() < 0.7, answered=dice.random() < 0.7)
        if dice.random() < 0.3:
            site.lead()
    site.write()
    expected = {}
    for person, bound, ended in lives.values():
        expected[person] = expected.get(person, 0) + ended - bound
    assert site.hours("user") == expected


def test_pages_stay_small_however_many_people_there_are():
    ledger, dice = Ledger([], MIDNIGHT), random.Random(1)
    people = [dice.randbytes(dice.choice([5, 120])).hex() for _ in range(20_000)]
    ledger.enter((Use(Account("q", "ns", each), "memory", 2**62, MIDNIGHT) for each in people), MIDNIGHT + HOUR)
    pages = [page for batch in ledger.unwritten({}) for page in batch]
    assert max(len(msgspec.json.encode(page)) for page in pages) <= PAGE_BYTES
    assert page_in(msgspec.convert(document_of(pages[0], "lahar"), StoredPage)) == pages[0]
    assert sum(len(page.entries) for page in pages) == len(people)
    ledger.note_written()
    ledger.enter([Use(Account("q", "ns", people[0]), "memory", 1, MIDNIGHT + HOUR)], MIDNIGHT + 2 * HOUR)
    assert [[page.number for page in batch] for batch in ledger.unwritten({})] == [[0]]


def test_nothing_is_written_while_nothing_runs(site):
    site.put(pod(ended=0))
    site.at(30).write()
    assert site.stored == {}


def test_a_damaged_page_is_left_alone_and_its_hours_are_not_counted_again():
    ledger = Ledger([], MIDNIGHT + HOUR)
    ledger.pass_over(0, MIDNIGHT + HOUR)
    ledger.enter([Use(Account("q", "ns", "user-a"), "cpu", 1, MIDNIGHT)], MIDNIGHT + HOUR + 5)
    [[page]] = ledger.unwritten({})
    assert (page.number, page.entries[0].used) == (1, 5)


@pytest.mark.parametrize(("today", "first"), [("2026-03-31", "2025-02-01"), ("2026-01-01", "2024-12-01")])
def test_thirteen_whole_months_are_kept(today, first):
    assert first_day_kept(date.fromisoformat(today), 13).isoformat() == first


def test_the_counter_never_goes_down_and_goes_with_its_queue():
    def values():
        return [each.value for each in USAGE.collect()[0].samples if each.name.endswith("_total")]

    counter, seen = UsageCounter(), []
    for used in (5000, -3000, 1000, 4000):
        counter.add("q", "cpu", used)
        seen += values()
    counter.forget("q")
    assert (seen, values()) == ([5, 5, 5, 7], [])


def allocate(site, count):
    """The claim `c` gets its second option."""
    either = devices.first_available(
        devices.exactly(8, name="a", of="h100"), devices.exactly("All", name="b", of="a100")
    )
    results = [{"request": "gpu/b", "driver": "d", "pool": "n", "device": f"gpu-{number}"} for number in range(count)]
    status = {"allocation": {"devices": {"results": results}}} if count else {}
    metadata = {"name": "c", "namespace": "ns", "uid": "c"}
    site.store.put(
        RESOURCE_CLAIM, convert(RESOURCE_CLAIM, devices.claim("c", either) | {"metadata": metadata, "status": status})
    )


def claiming(plain, *, shared=False):
    entry = PodResourceClaim("e", **{"resource_claim_name" if shared else "resource_claim_template_name": "c"})
    made = () if shared else (MadeClaim("e", "c"),)
    replace = msgspec.structs.replace
    return replace(
        plain,
        spec=replace(plain.spec, resource_claims=(entry,)),
        status=replace(plain.status, resource_claim_statuses=made),
    )


def used_by(site, column):
    return {key: hours for (key,), hours in sum_up(map(page_in, site.stored.values()), [column], {}).hours.items()}


def test_claimed_devices_count_by_their_class_until_the_pod_ends_even_if_the_release_is_seen_first(site):
    allocate(site, 4)
    site.put(claiming(pod()))
    site.at(1).write()
    site.lead()
    allocate(site.at(3), 0)
    site.put(claiming(pod(message="changed")))
    site.put(claiming(pod(ended=2)))
    site.at(4).write()
    assert used_by(site, "queue") == {"q": {"cpu": 2, "deviceclass/a100": 8}}


def test_a_shared_claim_counts_once_and_passes_to_the_next_pod(site):
    allocate(site, 2)
    site.group("h", user="user-b")
    site.put(claiming(pod("first"), shared=True))
    site.put(claiming(pod("second", group="h"), shared=True))
    site.at(1).put(claiming(pod("first", ended=1), shared=True))
    site.at(4).put(claiming(pod("second", group="h", ended=4), shared=True))
    site.at(5).write()
    assert {user: hours["deviceclass/a100"] for user, hours in used_by(site, "user").items()} == {
        "user-a": 2,
        "user-b": 6,
    }
