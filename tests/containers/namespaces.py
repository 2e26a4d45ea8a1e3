"""Private network, mount and process namespaces, in which a kubelet changes nothing of the host."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from lahar_sandbox.programs import PROGRAMS

NEEDED_PROGRAMS = (*PROGRAMS, "kubelet")
UNSHARE = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
CNI_PLUGINS = Path("/usr/lib/cni")
BRIDGE, NODE_IP, POD_NETWORK = "pods", "10.88.0.1", "10.88.0.0/24"

_PACKAGES = "containerd runc busybox-static containernetworking-plugins iproute2"
_HIDDEN = ("/run", "/var/log", "/var/lib")
# The kubelet insists on setting these, and they belong to the whole machine.
_KERNEL_SETTINGS = (
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
    "vm/overcommit_memory",
    "vm/panic_on_oom",
)


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert not result.returncode, f"{command}: {result.stderr}"


def obstacle():
    """Say why real containers cannot run on this machine, if they cannot."""
    if sys.platform != "linux" or os.geteuid():
        return "a kubelet needs Linux and root"
    tools = ("unshare", "ip", "containerd", "ctr", "runc", "busybox", str(CNI_PLUGINS / "bridge"))
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        return f"{', '.join(missing)} not found: install the Debian packages {_PACKAGES}"
    if not subprocess.run(["ldd", shutil.which("busybox")], capture_output=True).returncode:
        return "busybox is not static: install the Debian package busybox-static"
    if hidden := [folder for folder in _HIDDEN if Path(__file__).is_relative_to(folder)]:
        return f"the checkout is under {hidden[0]}, which the tests cover with an empty folder"
    if not os.access("/sys/fs/cgroup", os.W_OK) and not os.access("/sys/fs/cgroup/memory", os.W_OK):
        return "/sys/fs/cgroup is read-only"
    probe = subprocess.run([*UNSHARE, "ip", "link", "add", BRIDGE, "type", "bridge"], capture_output=True, text=True)
    return f"no namespaces with a bridge can be made: {probe.stderr.strip()}" if probe.returncode else ""


def is_inside():
    """Whether the process has the fresh namespaces that `run_tests` gives it."""
    others = {path.name for path in Path("/proc").glob("[0-9]*")} - {str(os.getpid())}
    if others != {"1"} or not shutil.which("ip"):
        return False
    return not subprocess.run(["ip", "link", "show", "up"], capture_output=True, check=True).stdout.strip()


def run_tests(folder, *, inside):
    """Run pytest on that folder with this program's arguments, and return its exit code."""
    command = [sys.executable, "-m", "pytest", "-q", "-o", "tmp_path_retention_policy=failed", folder, *sys.argv[1:]]
    if not inside:
        return subprocess.call(command)
    signal.signal(signal.SIGINT, lambda *_: None)  # Pytest gets Ctrl-C too, and the clean-up must wait for its end.
    groups_before = _control_groups()
    # The shell stays as the first process, to reap the orphans. When it ends, the kernel kills all the others.
    code = subprocess.call([*UNSHARE, "sh", "-c", 'trap : INT; "$@"; exit $?', "sh", *command])
    for parent in _control_groups() - groups_before:
        for group, _, _ in os.walk(parent, topdown=False):
            Path(group).rmdir()
    return code


def _control_groups():
    """The parents that containerd makes for its containers' groups. No namespace takes them away."""
    return {*Path("/sys/fs/cgroup").glob("k8s.io"), *Path("/sys/fs/cgroup").glob("*/k8s.io")}


def furnish(folder):
    assert is_inside()
    for hidden in _HIDDEN:
        run("mount", "--no-mtab", "-t", "tmpfs", "tmpfs", hidden)
    for setting in _KERNEL_SETTINGS:
        if (real := Path("/proc/sys") / setting).exists():
            stand_in = folder / real.name
            stand_in.write_text(real.read_text())
            run("mount", "--no-mtab", "--bind", stand_in, real)
    run("ip", "link", "set", "lo", "up")
    # Without an address of its own, a bridge takes another as pods come and go.
    run("ip", "link", "add", BRIDGE, "address", "02:00:00:00:00:01", "type", "bridge")
    run("ip", "address", "add", f"{NODE_IP}/24", "dev", BRIDGE)
    run("ip", "link", "set", BRIDGE, "up")
