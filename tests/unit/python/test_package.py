import asyncio
import dataclasses
import inspect
import subprocess
import sys
import threading

import pytest

import lahar
from lahar._blocking import in_a_thread
from lahar_client.jobs.submission import Submission


@pytest.mark.parametrize("module", ["lahar", "lahar.plugins"])
def test_importing_it_loads_nothing_heavy(module):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert {"aiohttp", "kubernetes", "lahar_client", "numpy"}.isdisjoint(loaded.split())


def test_the_promised_names():
    public = {name for name, value in vars(lahar).items() if name[0] != "_" and not inspect.ismodule(value)}
    functions = {"submit", "get", "list", "wait", "logs", "explain", "delete"}
    assert public == functions | {"Job", "Error", "NotFound", "JobFailed", "Timeout"}
    fields = "name namespace uid user queue phase gpus created time_left cause message"
    assert {each.name for each in dataclasses.fields(lahar.Job)} >= set(fields.split())


def test_submit_takes_every_option_of_a_submission():
    others = set(inspect.signature(lahar.submit).parameters) ^ {each.name for each in dataclasses.fields(Submission)}
    assert others == {"dry_run", "namespace", "context", "kubeconfig"}


def test_an_error_is_the_packages_own_also_where_a_loop_runs(tmp_path):
    async def cell():
        lahar.list(kubeconfig=tmp_path / "none")

    with pytest.raises(lahar.Error, match="no kubeconfig"):
        asyncio.run(cell())


def test_work_is_cancelled_when_its_reader_leaves():
    ended = threading.Event()

    async def work(emit, warn):
        try:
            warn("careful")
            await emit(None)
            await asyncio.Event().wait()
        finally:
            ended.set()

    items = in_a_thread(work)
    with pytest.warns(UserWarning, match="careful"):
        assert next(items) is None
    assert not ended.is_set()
    items.close()
    assert ended.wait(20)
