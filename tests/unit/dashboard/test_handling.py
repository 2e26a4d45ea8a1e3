"""How the page handles in headless Chromium: under updates, by keyboard, on a phone, and for weak eyes."""

import itertools
import re

import pytest

from lahar_api.kinds import JOB
from lahar_dashboard.jobs import PAGE_SIZE
from tests.e2e.support.objects import amounts, hyper_node, job, node, pod, queue, task
from tests.e2e.support.waiting import eventually
from tests.unit.dashboard.scene import NOW, at, ended, event, fill, in_phase, member, running, store_of, with_metadata

ENTER, ESCAPE, TAB, RIGHT = "\ue007", "\ue00c", "\ue004", "\ue014"  # As WebDriver writes keys.
PHONE, DESKTOP = {"width": 390, "height": 800}, {}


def newer(name):
    return with_metadata(job(name, task("w")), creationTimestamp=at(NOW))


@pytest.mark.parametrize("window", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_rows_stay_where_they_are_and_enter_opens_the_job_that_has_the_focus(page, serve, window):
    store = store_of(*(running(name) for name in "abcd"))
    served = serve(store, NOW)
    page.emulate(**window)
    page.open(served.address + "#standing=running")
    page.run("document.querySelectorAll('#jobs .title')[3].focus()")
    before = page.boxes("#jobs .title")
    served.change(store.remove, JOB, store.get(JOB, "ns/a"))
    failed = in_phase(running("b"), "Failed", "TooFewSucceeded", "many words " * 40)
    served.change(fill, store, failed, in_phase(newer("new"), "Running"))
    page.hurry()
    page.expect_listed("a", "b", "c", "d", "new")
    assert page.texts("#jobs .badge") == ["Deleted", "Failed", "Running", "Running", "Running"]
    assert page.boxes("#jobs .title")[:4] == before
    page.press(ENTER)
    eventually(lambda: page.texts("#panel h2"), "the panel", equals=["d"])
    page.press(ESCAPE)
    eventually(lambda: page.texts(":focus"), "the focus returns", equals=["d"])
    page.find("#jobs .sort").click()
    page.expect_listed("new", "c", "d")


def test_a_full_page_takes_in_new_jobs_only_when_nobody_is_looking(page, serve):
    store = store_of(*(running(f"j{number}") for number in range(PAGE_SIZE)))
    served = serve(store, NOW)
    page.open(served.address)
    page.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", "x": 1, "y": 1})
    before = page.boxes("#jobs .title")
    served.change(fill, store, newer("new"))
    page.hurry()
    page.expect(".pager", "of 51")
    assert (page.texts("#jobs .title")[0], page.boxes("#jobs .title")) == ("j0", before)
    page.run("const later = Date.now() + 180000; Date.now = () => later")
    page.hurry()
    eventually(lambda: page.texts("#jobs .title")[0], "the first row", equals="new")


def test_a_job_that_starts_pushes_no_rack_down_the_timeline(page, serve):
    racks = node("a"), node("b"), hyper_node("r1", 1, "a"), hyper_node("r2", 1, "b")
    store = store_of(*racks, running("old"), member(running("old"), node="b"))
    served = serve(store, NOW)
    page.open(served.address + "#view=timeline")
    before = page.boxes(".lane .title")
    served.change(fill, store, running("new"), member(running("new"), node="a"))
    page.hurry()
    page.expect("[aria-label=r1]", "1 more not shown")
    assert page.boxes(".lane .title") == before
    page.find("#timeline .sort").click()
    assert page.texts(".lane .title") == ["new", "old"]


def test_the_panel_keeps_its_scroll_selection_and_open_pod_when_the_phase_changes(page, serve):
    train = running("train", task("w", 30))
    events = [event(f"e{number}", "Job", "train", "uid-train", message=f"note {number}") for number in range(40)]
    store = store_of(train, *(member(train, index) for index in range(30)), *events)
    served = serve(store, NOW)
    page.open(served.address + "#job=Job/ns/train")
    page.run("""
        const pod = document.querySelectorAll(".pod")[12];
        pod.open = true;
        document.body.style.overflowAnchor = "none"; // Chromium would make up for some shifts, and others do not.
        for (const part of document.querySelectorAll(".body, .pods")) part.style.overflowAnchor = "none";
        document.querySelector(".pods").scrollTop = 400;
        document.querySelector(".body").scrollTop = 40;
        getSelection().selectAllChildren(pod.querySelector(".title"));
    """)
    before = page.boxes(".pod, .events li")
    steps = [
        {"status": phase, "lastTransitionTime": at(NOW)} for phase in ("Pending", "Running", "Restarting", "Failed")
    ]
    failed = in_phase(train, "Failed", "TooFewSucceeded", "many words " * 40, conditions=steps)
    last = event("last", "Job", "train", "uid-train", lastTimestamp=at(NOW))
    served.change(fill, store, failed, member(train, 20, "Failed", state=ended(1)), last)
    page.hurry()
    page.expect(".finding", "TooFewSucceeded")
    assert page.boxes(".pod, .events li")[:-1] == before
    assert page.run("return getSelection().toString()") == "train-w-12"


def test_a_node_is_reached_by_keyboard_and_tells_all(page, serve):
    train = running("train")
    tainted = node("b", gpu=8, taints=[{"key": "team", "value": "lab", "effect": "NoSchedule"}])
    page.open(serve(store_of(queue("q"), node("a", gpu=8), tainted, train, member(train, node="b", gpu=3))).address)
    page.run("document.querySelector('#queues .title').focus()")
    page.press(TAB, RIGHT, ENTER)
    page.expect(".taints", "team=lab:NoSchedule")
    assert (page.texts("#panel h2"), page.texts(".amounts .figure")[0], page.texts(".entries a")) == (
        ["b"],
        "3 / 8",
        ["train"],
    )


def test_on_a_phone_all_fits_and_the_panel_opens_in_view(page, serve):
    names = [f"{'x' * 28}-{middle}-{'y' * 28}" for middle in "12"]
    status = {"state": "Closed", "allocated": amounts(3), "deserved": amounts(1)}
    store = store_of(*map(running, names), queue(names[0]) | {"status": status}, node("a"))
    page.emulate(**PHONE)
    page.open(serve(store, NOW).address)
    assert page.run("return document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.texts("#queues .mark") == ["Closed", "Over its share"]
    assert is_whole(page, ".title, .badge, .mark, #queues td.figure:not(.running-jobs)")
    [name], [used, *_] = page.boxes("#queues .title"), page.boxes("#queues td.figure")
    assert name["right"] <= used["left"]
    assert name["top"] < used["bottom"]
    assert page.boxes(".racks .node")[0]["width"] >= 24  # The least that WCAG asks for a finger.
    for link, title in (".racks .node", "a"), ("#jobs tr:last-child .title", names[1]):
        page.find(link).click()
        page.expect("#panel[data-ready=true] h2", title)
        [panel] = page.boxes("#panel")
        assert (panel["top"], panel["bottom"]) == (0, PHONE["height"])
        assert is_whole(page, "#panel :is(h2, .badge, .close)")
        page.click("Close")
        eventually(lambda: page.boxes("#panel"), "it closes", equals=[])


def is_whole(page, selector):
    """Whether no part of any of these is cut off, or lies outside its table cell or panel."""
    script = """
        const all = [...document.querySelectorAll(arguments[0])];
        return all.length > 0 && all.every((each) => {
            const [own, room] = [each, each.closest("td, aside")].map((element) => element.getBoundingClientRect());
            const fits = own.width > 0 && own.left >= room.left && own.right <= Math.min(room.right, innerWidth);
            return fits && each.scrollWidth <= each.clientWidth;
        });
    """
    return page.run(script, selector)


def luminance(colour):
    """As WCAG defines it. Chromium writes mixed colours in fractions."""
    parts = [float(each) / (1 if "srgb" in colour else 255) for each in re.findall(r"[\d.]+", colour)[:3]]
    linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
    return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def contrast(*colours):
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_contrast(page, serve, scheme):
    nodes = node("free"), node("partial"), node("full"), node("cordoned", unschedulable=True)
    jobs = (in_phase(running(phase), phase) for phase in ("Pending", "Running", "Completed", "Failed", "Aborted"))
    page.emulate(scheme)
    page.open(serve(store_of(*nodes, *jobs, pod("p", 1, nodeName="partial"), pod("q", 4, nodeName="full"))).address)

    def colours(selector, part="backgroundColor"):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => getComputedStyle(e)[arguments[1]])"
        return page.run(script, selector, part)

    for used in "partial", "full":
        shown = [colours(f".racks .{state}")[0] for state in ("free", used, "cordoned")]
        assert min(contrast(*pair) for pair in itertools.combinations(shown, 2)) >= 3
    assert min(map(contrast, colours(".badge"), colours(".badge", "color"))) >= 4.5
    assert contrast(colours("#jobs")[0], colours("small", "color")[0]) >= 4.5
