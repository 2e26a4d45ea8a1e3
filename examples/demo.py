"""`make demo`: a tour of Lahar with the real kubectl, on a sandbox of its own. It checks all that it shows."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.console import Console

from lahar_api.errors import UserError
from lahar_sandbox.lifecycle import sandbox_folder
from lahar_sandbox.programs import find_programs

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(text: str) -> None:
    console.print(f"\n# {text}", style="bold cyan")


def run(command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(shlex.split(command), capture_output=True, text=True, cwd=Path(__file__).parent.parent)


def show(command: str, *expected: str, succeeds: bool = True, lines: int | None = None) -> None:
    console.print(f"$ {command}", style="bold")
    result = run(command)
    output = result.stdout + result.stderr
    console.print("\n".join(output.splitlines()[: lines if result.returncode == 0 else None]))
    expect((result.returncode == 0) == succeeds, f"that command {'succeeds' if succeeds else 'is refused'}")
    for phrase in expected:
        expect(phrase in output, f"that command prints {phrase!r}")


def expect(holds: object, what: str) -> None:
    if not holds:
        raise UserError(f"expected that {what}")


def wait_until(holds: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        expect(time.monotonic() < deadline, f"{what} within a minute")
        time.sleep(0.2)


def items(what: str) -> list[dict[str, Any]]:
    result = run(f"kubectl get {what} -o json")
    expect(result.returncode == 0, f"kubectl lists {what}: {result.stderr}")
    return json.loads(result.stdout)["items"]


def nodes_of(job: str) -> list[str]:
    return [pod["spec"]["nodeName"] for pod in items(f"pods -l volcano.sh/job-name={job}") if "nodeName" in pod["spec"]]


def wait_for(job: str, phase: str) -> None:
    show(f"kubectl wait vcjob/{job} --for=jsonpath={{.status.state.phase}}={phase} --timeout=60s")


def tour() -> None:
    say("Start a sandbox: a real Kubernetes control plane, Lahar, and simulated nodes whose pods execute nothing.")
    show("lahar up", lines=1)
    show("kubectl get hypernodes", "rack-0")

    say("Share its 64 GPUs through a tree of queues.")
    show("kubectl apply -f examples/queues.yaml")
    show("kubectl get queues", "research", "vision", "language")

    say("A wrong job is refused, with every mistake named, and nothing is stored.")
    show("kubectl apply -f examples/refused.yaml", "spec.minAvailable", "spec.queue", "leaf", succeeds=False)
    expect(not items("vcjob"), "the refused job is not stored")

    say("One team takes 24 GPUs.")
    show("kubectl apply -f examples/finetune.yaml")
    wait_for("finetune", "Running")

    say("Another needs 48 at once. With 40 free, its gang takes none of them, and says why it waits.")
    show("kubectl apply -f examples/pretrain.yaml")
    wait_until(lambda: any("waiting" in group.get("status", {}) for group in items("podgroups")), "a gang says why")
    wait_until(lambda: "█" in run("lahar queues vision").stdout, "a queue reports its use")
    show("lahar jobs", "Running", "Pending")
    show("lahar explain pretrain", "Pending", "nvidia.com/gpu")
    show("lahar queues", "research", "24", "█")
    expect(not nodes_of("pretrain"), "no pod of the waiting gang is placed")

    say("Let the first job finish early. The whole gang starts, and runs to its end.")
    show("kubectl annotate pods -l volcano.sh/job-name=finetune --overwrite lahar.sh/simulated-run-time=0s")
    wait_until(lambda: len(nodes_of("pretrain")) == 7, "all seven pods are placed")
    columns = "POD:.metadata.name,NODE:.spec.nodeName"
    show(f"kubectl get pods -l volcano.sh/job-name=pretrain -o custom-columns={columns}", "gpu-")
    wait_for("pretrain", "Completed")
    show("kubectl get vcjob")
    expect([job["status"]["state"]["phase"] for job in items("vcjob")] == ["Completed"] * 2, "both jobs completed")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kubectl = Path(find_programs()["kubectl"])
    with tempfile.TemporaryDirectory(prefix="lahar-demo-") as home:
        # A state folder of its own keeps the demo apart from a sandbox that the user has up.
        os.environ |= {"XDG_STATE_HOME": home, "KUBECACHEDIR": f"{home}/kubectl"}
        os.environ["KUBECONFIG"] = str(sandbox_folder() / "kubeconfig")
        os.environ["PATH"] = os.pathsep.join(
            [str(Path(sys.executable).parent), str(kubectl.parent), *os.get_exec_path()]
        )
        try:
            tour()
        finally:
            say("Clean up.")
            show("lahar down")
    console.print("\nFor a sandbox that stays, run .venv/bin/lahar up")


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        sys.exit(f"The demo failed: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
