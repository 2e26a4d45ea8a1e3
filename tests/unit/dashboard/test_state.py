"""The list of jobs that the page is sent: its filters, its search and its pages."""

import pytest

from lahar_api.kinds import JOB
from lahar_dashboard.jobs import PAGE_SIZE
from tests.e2e.support.objects import job, pod, pod_group, task
from tests.unit.dashboard.scene import in_phase, looking_at, member, running, store_of, with_metadata


def names(view):
    return [row["name"] for row in view["jobs"]["rows"]]


FILTERS = {
    "by standing": ({"standing": "waiting"}, ["video-diffusion", "finetune-13b"]),
    "by a queue, the finished last": ({"queue": "vision"}, ["video-diffusion", "segmenter", "detector-ablation"]),
    "a queue takes in those below it": ({"queue": "research", "standing": "failed"}, ["detector-ablation"]),
    "by a person": ({"person": "alice"}, ["finetune-13b", "pretrain-70b", "tokenize-corpus"]),
    "by words of the reason, in any case and order": ({"search": "RACK needs"}, ["finetune-13b"]),
    "a search is not a pattern": ({"search": ".*"}, []),
    "a page past the end is the last one": ({"search": "embed", "page": "9"}, ["embeddings"]),
}


@pytest.mark.parametrize(("choice", "expected"), FILTERS.values(), ids=FILTERS)
def test_filters(afternoon, choice, expected):
    assert names(looking_at(*afternoon)(**choice)) == expected


@pytest.mark.parametrize("page", ["x", "-1", "1.5", "²", "9" * 5000])
def test_a_choice_that_makes_no_sense_does_no_harm(page):
    look = looking_at(store_of(running("j")))
    assert names(look(page=page, standing="x", view="x", resource="x", job="x", node="x")) == ["j"]


def test_pages_hold_each_job_once_and_numbers_sort_as_numbers():
    expected = [f"j{number}-a" for number in range(2 * PAGE_SIZE + 1)]
    look = looking_at(store_of(*(job(name, task("w")) for name in expected)))
    assert [name for page in "012" for name in names(look(page=page))] == expected


@pytest.mark.parametrize("search", ["train", " Train ", "ns/train", "job/train"])
def test_an_exact_name_is_found_first(search):
    newer = (running(f"train-{number}") for number in range(PAGE_SIZE))
    old = with_metadata(in_phase(job("train", task("w")), "Completed"), creationTimestamp="2020-01-01T00:00:00Z")
    assert names(looking_at(store_of(old, *newer))(search=search))[0] == "train"


@pytest.mark.parametrize(("search", "first"), [("j-w-0", "j"), ("pod/j-w-0", "j"), ("j-w-7", "j"), ("driver", "spark")])
def test_a_pod_finds_its_job_even_after_it_has_gone(search, first):
    others = running("j-w-0x"), running("driver-test"), pod_group("spark"), pod("driver", group="spark")
    assert names(looking_at(store_of(running("j"), member(running("j")), *others))(search=search))[0] == first


def test_a_row_that_the_page_holds_in_place_is_told_of_until_it_is_deleted():
    store = store_of(running("stays"), in_phase(job("ended", task("w")), "Completed"), running("deleted"))
    look = looking_at(store)
    store.remove(JOB, store.get(JOB, "ns/deleted"))
    view = look(standing="running", shown="uid-stays,uid-ended,uid-deleted")
    assert (names(view), [row["phase"] for row in view["jobs"]["elsewhere"]]) == (["stays"], ["Completed"])
