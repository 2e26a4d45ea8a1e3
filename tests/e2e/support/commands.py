"""`lahar` and `vcctl` inside the test's own process, which saves their start-up."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest

from lahar_cli.main import main as lahar_main
from lahar_cli.vcctl.main import main as vcctl_main

_PROGRAMS = {"lahar": lahar_main, "vcctl": vcctl_main}


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert not self.code, self.err
        return json.loads(self.out)


def call(program, *arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr("sys.argv", [program, *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            _PROGRAMS[program]()
    return Result(ended.value.code or 0, *(each.buffer.getvalue().decode() for each in (out, err)))


def lahar(cluster, *arguments, kubeconfig=None):
    """It acts in the test's namespace."""
    namespace = [] if arguments[0] == "queues" else ["-n", cluster.namespace]
    return call("lahar", *namespace, "--kubeconfig", kubeconfig or cluster.kubeconfig, *arguments)


def vcctl(cluster, *arguments):
    return call("vcctl", *arguments, "-k", cluster.kubeconfig)
