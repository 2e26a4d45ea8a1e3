"""The page, in headless Chromium."""

import pytest

from lahar_api.kinds import JOB
from lahar_dashboard.jobs import PAGE_SIZE
from lahar_dashboard.state import Sight
from lahar_kube.informer import BaseInformer
from lahar_kube.store import Store
from tests.e2e.support.objects import hyper_node, job, node, pod, pod_group, queue, task
from tests.e2e.support.waiting import eventually
from tests.unit.dashboard.browsing import browser
from tests.unit.dashboard.scene import busy_afternoon, event, fill, in_phase

NAMES = "#jobs td.name a"
MARKUP = """"'></td><img src=x onerror="document.title='run'"><b id=made>&amp;"""


@pytest.fixture(scope="module")
def page():
    with browser() as opened:
        yield opened


def expect_listed(page, *names):
    eventually(lambda: page.texts(NAMES), "the listed jobs", equals=list(names))


def test_from_a_queue_to_a_job_and_its_nodes(page, serve):
    address = serve(busy_afternoon()[0]).address
    page.open(address)
    page.expect("#jobs", "needs 48 GPUs in one rack")
    page.expect("#jobs .estimate", "Estimated start")
    page.click("vision")
    expect_listed(page, "video-diffusion", "segmenter", "detector-ablation")
    assert page.texts("#queues .chosen .figure")[:3] == ["40", "48", "48"]
    page.click("segmenter")
    page.expect("#job .timeline", "Running")
    page.expect("#job .events", "Scheduled")
    marked = [title.split()[0] for title in page.texts(".racks .marked", "title")]
    assert len(marked) == 5
    assert marked == sorted(page.texts("#job .pods td:nth-child(3)"))
    page.click("CPU")
    page.expect("#queues .chosen", "320")
    loaded = page.driver.execute_script("return performance.getEntriesByType('resource').map((each) => each.name)")
    assert {name.startswith(address) for name in loaded} == {True}
    assert page.errors() == []


def test_a_change_shows_by_itself_and_leaves_the_focus_alone(page, serve):
    store = fill(Store(), job("train", task("w")))
    served = serve(store)
    page.open(served.address)
    page.click("train")
    page.expect("#job", "Pending")
    served.change(fill, store, in_phase(job("train", task("w")), "Running"))
    page.expect("#jobs .badge", "Running")
    assert page.texts(":focus") == ["train"]


def test_of_10000_jobs_the_browser_holds_one_page(page, serve):
    page.open(serve(fill(Store(), *(job(f"job-{number:04}", task("w")) for number in range(10_000)))).address)
    page.expect(".pager", "of 10,000")
    page.click("Next")
    expect_listed(page, *(f"job-{number:04}" for number in range(PAGE_SIZE, 2 * PAGE_SIZE)))
    page.search("job-9876")
    expect_listed(page, "job-9876")


def test_the_chosen_jobs_rack_is_brought_into_view(page, serve):
    racks = [each for number in range(60) for each in (node(f"n{number}"), hyper_node(f"r{number}", 1, f"n{number}"))]
    page.open(serve(fill(Store(), *racks, pod_group("far"), pod("p", group="far", nodeName="n50"))).address)
    page.click("far")
    page.expect("#job", "n50")
    box, mark = (page.driver.find_element("css selector", each).rect for each in (".racks", ".rack .marked"))
    assert box["y"] <= mark["y"] < box["y"] + box["height"]


def test_users_text_is_shown_as_text(page, serve):
    wait = {"cause": MARKUP, "message": MARKUP, "remedy": MARKUP}
    failure = {"phase": "Failed", "reason": MARKUP, "message": MARKUP}
    store = fill(
        Store(),
        pod_group(MARKUP) | {"status": {"phase": MARKUP, "waiting": wait}},
        pod("p", group=MARKUP, nodeName=MARKUP) | {"status": failure},
        event("e", "PodGroup", MARKUP, f"uid-{MARKUP}", reason=MARKUP, message=MARKUP),
        queue(MARKUP),
        node(MARKUP),
        node("constructor"),
    )
    page.open(serve(store, Sight(MARKUP)).address)
    page.search(MARKUP)
    page.driver.execute_script("document.querySelector(arguments[0]).click()", NAMES)
    for place in "#job h2", ".finding", ".pods", ".events", "#jobs .reason", "#queues", "#scope":
        page.expect(place, MARKUP)
    assert page.texts(".racks .node", "title") == [f"{MARKUP}\nCPU: 0 / 4", "constructor\nCPU: 0 / 4"]
    assert (page.texts("#made, main img"), page.driver.title, page.errors()) == ([], "Lahar", [])


def test_someone_with_few_rights_is_told_what_is_hidden(page, serve):
    sight = Sight("cluster", "ns", hidden=("queues", "nodes", "hypernodes", "events"), all_pods=False)
    page.open(serve(fill(Store(), job("mine", task("w"))), sight).address)
    page.click("mine")
    for place, kind in ("#queues", "queues"), ("#racks", "nodes"), ("#job", "events"):
        page.expect(place, f"You may not list {kind}")
    assert page.errors() == []


def test_a_lost_connection_shows(page, serve):
    store = fill(Store(), job("train", task("w")))
    informer = BaseInformer(store, JOB)
    informer.listed.set()
    served = serve(store, informers=[informer])
    page.open(served.address)
    served.change(informer.note, "no reply from the API server")
    page.expect("#notices", "no reply from the API server")
    page.expect("#link", "Disconnected")
    served.change(informer.note)
    page.expect("#link", "Live")
    served.close()
    page.expect("#notices", "does not answer")
    expect_listed(page, "train")
