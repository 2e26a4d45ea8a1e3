"""Whom the dashboard answers, and with what."""

import zipfile
from pathlib import Path

import pytest
import urllib3
from hatchling.builders.wheel import WheelBuilder

from lahar_kube.store import Store

ROOT = Path(__file__).parents[3]

REQUESTS = {
    "the page": ("GET", "", None, 200),
    "the state": ("GET", "state?page=1&search=x", None, 200),
    "as localhost, through a tunnel": ("GET", "state", "localhost:9000", 200),
    "under another site's name": ("GET", "state", "site.example", 421),
    "under a name that only starts like its own": ("GET", "", "localhost.site.example", 421),
    "under a name hidden in the port": ("GET", "", "localhost:80@site.example", 421),
    "a write": ("POST", "state", None, 405),
    "a file beside the static ones": ("GET", "..%2Fserver.py", None, 404),
    "a page that is no number": ("GET", "state?page=x", None, 200),
    "the licence of the library": ("GET", "preact-license.txt", None, 200),
}


@pytest.mark.parametrize(("method", "path", "host", "status"), REQUESTS.values(), ids=REQUESTS)
def test_answers(serve, method, path, host, status):
    reply = urllib3.request(method, serve(Store()).address + path, headers={"Host": host} if host else {})
    assert reply.status == status
    assert "default-src 'self'" in reply.headers["Content-Security-Policy"]


def test_the_page_travels_in_the_wheel(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    static = {
        str(file.relative_to(ROOT / "dashboard")) for file in (ROOT / "dashboard/lahar_dashboard/static").iterdir()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert static <= set(archive.namelist())
