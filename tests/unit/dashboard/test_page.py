"""What the page shows, in headless Chromium."""

from lahar_api.kinds import JOB, NODE, QUEUE
from lahar_api.people import SUBMITTED_BY
from lahar_client.accounts import Usage
from lahar_dashboard.events import EVENT
from lahar_dashboard.jobs import PAGE_SIZE
from lahar_dashboard.sight import Feed, Sight
from lahar_sandbox.nodes import shared_gpu_node
from tests.e2e.support.objects import GPU, hyper_node, job, node, pod, pod_group, queue, reservation, task
from tests.e2e.support.waiting import eventually
from tests.unit.dashboard.scene import NOW, ended, event, flow, member, running, store_of

MARKUP = """"'></td><img src=x onerror="document.title='run'"><b id=made>&amp;"""


def test_from_a_queue_to_a_job_and_its_nodes(page, serve, afternoon):
    address = serve(*afternoon).address
    page.open(address)
    page.expect("#jobs", "needs 48 GPUs in one rack")
    page.expect("#jobs .estimate", "Estimated start")
    page.click("vision")
    page.expect_listed("video-diffusion", "segmenter", "detector-ablation")
    assert page.texts("#queues .chosen .figure")[:3] == ["40", "48", "48"]
    assert page.texts("#queues .mark") == ["Below guarantee of 48"]
    page.click("segmenter")
    page.expect("#panel .phases", "Running")
    page.expect("#panel .events", "Scheduled")
    marked = [title.partition(":")[0] for title in page.texts(".racks .marked", "title")]
    assert len(marked) == 5
    assert marked == sorted(page.texts(".pod a", "textContent"))
    page.pick("resource", "CPU")
    page.expect("#queues .chosen", "320")
    loaded = page.run("return performance.getEntriesByType('resource').map((each) => each.name)")
    assert {name.startswith(address) for name in loaded} == {True}
    assert page.errors() == []


def test_a_crash_loop_is_red_and_unfolds_to_its_container(page, serve):
    train = running("train")
    looping = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ended(137, "OOMKilled")}
    page.open(serve(store_of(train, member(train, **looping, restartCount=4)), NOW).address)
    assert page.texts("#jobs .badge", "className") == ["badge troubled"]
    page.click("train")
    page.expect(".finding", "kubectl logs train-w-0 -n ns -c main")
    page.find(".pod summary").click()
    assert page.texts(".pod td") == ["main", "CrashLoopBackOff", "OOMKilled, exit code 137", "4"]


def test_from_a_job_to_its_flow_and_its_steps(page, serve, afternoon):
    page.open(serve(*afternoon).address + "#job=Job/ns/release-export")
    page.find(".facts a").click()
    page.expect(".finding", "2 of 4 steps completed")
    assert page.texts(".step small") == ["Completed", "Running", "Completed", "Not started"]
    first, left, right, last = (box["top"] for box in page.boxes(".step"))
    assert first < left == right < last
    assert len(page.boxes(".flow path")) == 4
    page.find(".step.running").click()
    page.expect("#panel h2", "release-evaluate")
    page.click("reindex")
    page.expect(".finding", "Next run in")
    assert page.errors() == []


def test_the_timeline_and_the_usage_follow_the_chosen_person(page, serve, afternoon):
    hours = {("2027-01-14", "vision", "bob"): {GPU: 30.0}, ("2027-01-15", "language", "alice"): {GPU: 90.0}}
    page.open(serve(*afternoon, usage=Usage((), (), hours)).address + "#view=timeline")
    page.expect("[aria-label=rack-3]", "maintenance · 8 nodes")
    page.expect("[aria-label=rack-1]", "starts about")
    [track], [booking] = page.boxes(".axis .track"), page.boxes(".track .booking")
    assert abs(booking["width"] / track["width"] - 36 / 72) < 0.01
    page.pick("person", "bob")
    eventually(lambda: page.texts(".lane .title"), "his jobs", equals=["video-diffusion", "segmenter"])
    page.click("Usage")
    page.expect("#usage", "30 GPU-hours in the last 30 days")
    page.pick("person", "Everyone")
    eventually(lambda: page.texts("#by-person .figure")[2:], "both", equals=["90", "75%", "30", "25%"])
    assert page.errors() == []


def test_gpu_models_and_shared_cards(page, serve):
    store = store_of(shared_gpu_node("s", {}), node("whole", gpu=8, labels={"nvidia.com/gpu.product": "H100"}))
    page.open(serve(store).address + "#node=s")
    assert page.texts(".models li") == ["H100 8 of 8 free", "NVIDIA-NVIDIA L4, shared 4 of 4 free"]
    assert page.texts(".cards td")[:4] == ["GPU-s-0", "0 / 10", "0 / 24,000", "0%"]


def test_of_many_jobs_the_browser_holds_one_page_and_a_bad_page_is_the_first(page, serve):
    page.open(serve(store_of(*(job(f"job-{number}", task("w")) for number in range(2000)))).address + "#page=x")
    page.expect(".pager", "1–50 of 2,000")  # noqa: RUF001
    page.click("›")  # noqa: RUF001
    page.expect_listed(*(f"job-{number}" for number in range(PAGE_SIZE, 2 * PAGE_SIZE)))
    page.search("job-1876")
    page.expect_listed("job-1876")
    assert page.errors() == []


def test_the_chosen_jobs_rack_is_brought_into_view(page, serve):
    racks = [each for number in range(60) for each in (node(f"n{number}"), hyper_node(f"r{number}", 1, f"n{number}"))]
    page.open(serve(store_of(*racks, pod_group("far"), pod("p", group="far", nodeName="n50"))).address)
    page.click("far")
    page.expect("#panel", "n50")
    [box], [mark] = page.boxes("#racks .scrolls"), page.boxes(".rack .marked")
    assert box["top"] <= mark["top"] < mark["bottom"] <= box["bottom"]


def test_users_text_is_shown_as_text(page, serve):
    wait = {"cause": MARKUP, "message": MARKUP, "remedy": MARKUP}
    store = store_of(
        pod_group(MARKUP, annotations={SUBMITTED_BY: MARKUP}) | {"status": {"phase": MARKUP, "waiting": wait}},
        pod("p", group=MARKUP, nodeName=MARKUP) | {"status": {"phase": "Failed", "reason": MARKUP, "message": MARKUP}},
        event("e", "PodGroup", MARKUP, f"uid-{MARKUP}", reason=MARKUP, message=MARKUP),
        queue(MARKUP),
        node(MARKUP, taints=[{"key": MARKUP, "effect": "NoSchedule"}]),
        node("constructor"),
        flow("f", **{MARKUP: []}),
        reservation(MARKUP, 60, "1h", NOW, {}),
    )
    page.open(serve(store, NOW, Sight(MARKUP)).address)
    page.find("#jobs .title[href*=JobFlow]").click()
    page.expect(".step", MARKUP)
    page.search(MARKUP)
    page.expect_listed(MARKUP)
    page.find("#jobs .title").click()
    for place in "#panel h2", ".finding", ".pods", ".events", "#jobs .reason", "#queues", "#scope", "#person":
        page.expect(place, MARKUP)
    page.find(".racks .node").click()
    page.expect(".taints", MARKUP)
    assert (page.texts(".racks .marked"), page.texts("#made, main img")) == ([], [])
    page.click("Timeline")
    page.expect("#timeline", MARKUP)
    assert (page.texts("#made, main img"), page.driver.title, page.errors()) == ([], "Lahar", [])


def test_what_is_loading_or_hidden_is_not_called_empty(page, serve):
    feeds = [Feed(NODE, "loading"), Feed(QUEUE, "forbidden"), Feed(EVENT, "forbidden")]
    page.open(serve(store_of(job("mine", task("w"))), sight=Sight("cluster", "ns", feeds)).address, "Loading")
    page.click("mine")
    page.expect("#panel", "You may not list events.")
    assert page.texts(":is(#queues, #racks) .empty") == ["You may not list queues.", "Loading nodes…"]
    assert page.errors() == []


def test_a_lost_connection_shows_by_itself(page, serve):
    served = serve(store_of(job("train", task("w"))))
    page.open(served.address)
    served.sight = Sight("cluster", feeds=[Feed(JOB, problem="no reply from the API server")])
    page.expect("#notices", "no reply from the API server")
    page.expect("#link", "Disconnected")
    served.sight = Sight("cluster", feeds=[Feed(JOB, "polled")])
    page.hurry()
    page.expect("#link", "Polling")
    page.expect("#jobs .note", "You may list but not watch jobs")
    served.close()
    page.hurry()
    page.expect("#notices", "does not answer")
    page.expect_listed("train")
