"""The README and docs/ agree with the product. See docs/development.md."""

import re
import shlex
from functools import cache

import pytest
import typer.main
import yaml

from lahar_api.annotations import KEYS
from lahar_cli.main import app
from lahar_operator.hypernodes.settings import read_settings
from tests.e2e.support.commands import call
from tests.e2e.support.manual import CHECKOUT, DOCS, FENCED, ON_A_CLUSTER, PAGES, blocks, example, files, steps
from tests.unit.scheduler.installing import EXAMPLES, install_examples

LAHAR = typer.main.get_command(app)
MANUAL = "\n".join(page.read_text() for page in PAGES)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(CHECKOUT)))


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_resolves():
    broken = [
        f"{page.name}: {path}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    listed = {path for path, _ in links(DOCS / "README.md")}
    assert {page for page in PAGES if page.name != "README.md"} - listed == set()


@each([page for page in PAGES if page.parent.parent == DOCS and page.parent.name != "reference"])
def test_a_guide_leads_with_an_example_that_a_test_runs(page):
    """A console block is run without more ado. Any other needs a test that takes it from the page."""
    lead = "".join(re.split(r"^## ", page.read_text(), flags=re.MULTILINE)[:2])
    languages = [language for language, _ in FENCED.findall(lead)]
    assert languages, "there is no example before the second heading"
    assert "console" in languages or str(page.relative_to(DOCS)) in pages_that_tests_read()


@cache
def pages_that_tests_read():
    sources = (
        path.read_text() for folder in ("unit", "e2e") for path in (CHECKOUT / "tests" / folder).glob("test_*.py")
    )
    return {page for source in sources for page in re.findall(r'\bexample\("([^"]+)"', source)}


@each([page for page in PAGES if page not in ON_A_CLUSTER and (files(page) or any(steps(page)))])
def test_the_example_does_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-cluster"))
    monkeypatch.setenv("COLUMNS", "200")
    for folder in install_examples(tmp_path):
        monkeypatch.syspath_prepend(folder)
    (tmp_path / "examples").symlink_to(EXAMPLES.parent)
    for name, text in files(page).items():
        (tmp_path / name).write_text(text)
        if name.endswith(".yaml"):
            linted = call("lahar", "lint", name)
            assert "errors: 0, warnings: 0" in linted.out + linted.err
    for step in steps(page):
        assert not (mismatch := step.mismatch(call(*step.words))), mismatch


def test_excerpts_are_in_their_files():
    excerpts = [block.splitlines() for page in PAGES for block in blocks(page) if block.startswith("# In ")]
    assert excerpts
    for first, *lines in excerpts:
        source = (CHECKOUT / first.removeprefix("# In ")).read_text()
        assert [line for line in lines if line.strip() not in source] == [], first


def commands(page):
    """The words after `lahar` in each command that the page gives, in a block or in a sentence."""
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for line in [*lines, *re.findall(r"`([^`]+)`", prose(page))]:
        if line.strip().startswith("lahar "):
            yield shlex.split(line.partition(" -- ")[0], comments=True)[1:]


def test_every_command_and_flag_that_is_shown_exists():
    shown = [words for page in PAGES for words in commands(page) if words[0] != "COMMAND"]
    assert len(shown) > 50
    for words in shown:
        command, rest = LAHAR, words
        while hasattr(command, "commands") and rest and not rest[0].startswith("-"):
            command, rest = command.commands[rest[0]], rest[1:]
        known = {"--help", "--install-completion", *(flag for option in command.params for flag in option.opts)}
        assert {word.partition("=")[0] for word in rest if re.match(r"--?\w", word)} <= known, words


def test_the_reference_names_every_command():
    named = set(re.findall(r"`(\w+)", (DOCS / "reference/cli.md").read_text()))
    assert set(LAHAR.commands) - named == set()


def test_the_annotations_that_are_named_are_those_that_exist():
    named = set(re.findall(r"(?<![\w.])lahar\.sh/(?!v1)[\w-]+", MANUAL))
    assert named == {key for key in KEYS if key.startswith("lahar.sh/")}


def test_the_charts_values_that_are_set_exist():
    values = yaml.safe_load((CHECKOUT / "manifests/chart/values.yaml").read_text())
    for path in re.findall(r"(?:--set(?:-file)? |chart's value `)([\w.]+)", MANUAL):
        section, _, key = path.rpartition(".")
        assert key in (values[section] if section else values), path


def test_the_discovery_example_has_two_tiers():
    settings = read_settings(example("operate/topology.md"))
    assert (settings.enabled, settings.warnings) == (True, ())
    assert settings.tiers == {"fabric": ("example.com/rack", "example.com/spine")}
