"""A real node: containerd, a kubelet, and one image made from this machine's busybox."""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

from tests.containers.namespaces import BRIDGE, CNI_PLUGINS, NODE_IP, POD_NETWORK, run
from tests.e2e.support.waiting import eventually

NODE, IMAGE = "real", "localhost/busybox:local"
_WAIT_MASTER_IMAGE = "busybox:1.36.1"  # The same image answers to the name that the pytorch plugin asks for.
_SOCKET = Path("/run/containerd/containerd.sock")
# With the sandbox's private umask, only root could read a container's files.
_USUAL_UMASK = ("sh", "-c", 'umask 022 && exec "$@"', "sh")

_CONTAINERD = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
containerd.snapshotter = "{{snapshotter}}"
cni.bin_dir = "{CNI_PLUGINS}"
cni.conf_dir = "/run/networks"
"""
_ADDRESSES = {"type": "host-local", "subnet": POD_NETWORK, "routes": [{"dst": "0.0.0.0/0", "gw": NODE_IP}]}
_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [{"type": "bridge", "bridge": BRIDGE, "ipam": _ADDRESSES}],
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
    "featureGates": {"KubeletInUserNamespace": True},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "enableServer": False,
    "makeIPTablesUtilChains": False,
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    "clusterDNS": [NODE_IP],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "nodeStatusUpdateFrequency": "1s",
}


def start_node(sandbox, snapshotter="native", **kubelet_settings):
    """The native snapshotter works on any kernel, but copies the whole image for each container."""
    folder = sandbox.folder
    Path("/run/networks").mkdir()
    Path("/run/networks/pods.conflist").write_text(json.dumps(_NETWORK))
    (folder / "containerd.toml").write_text(_CONTAINERD.format(snapshotter=snapshotter))
    (folder / "kubelet.json").write_text(json.dumps(_KUBELET | kubelet_settings))
    (folder / "image.tar").write_bytes(_image())
    sandbox.processes.start("containerd", [*_USUAL_UMASK, "containerd", "--config=containerd.toml"])
    eventually(_SOCKET.exists, "containerd listens")
    ctr("images", "import", f"--snapshotter={snapshotter}", folder / "image.tar")
    flags = [f"--kubeconfig={sandbox.kubeconfig}", f"--hostname-override={NODE}", f"--node-ip={NODE_IP}"]
    sandbox.processes.start("kubelet", [*_USUAL_UMASK, sandbox.programs["kubelet"], "--config=kubelet.json", *flags])


def ctr(*arguments):
    run("ctr", "--namespace=k8s.io", *arguments)


def wait_for_node(sandbox):
    def is_ready():
        sandbox.expect_running("containerd", "kubelet")
        conditions = sandbox.api.get("Node", NODE).get("status", {}).get("conditions", ())
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    eventually(is_ready, "the node is ready", seconds=60)


def _image():
    """In the format of `docker save`. By default it sleeps, and so serves as each pod's sandbox too."""
    applets = subprocess.run(["busybox", "--list"], capture_output=True, text=True, check=True).stdout.split()
    links = {f"bin/{applet}": "busybox" for applet in applets if applet != "busybox"}
    layer = _tar({"bin/busybox": Path(shutil.which("busybox")).read_bytes()}, links)
    architecture = subprocess.run(["dpkg", "--print-architecture"], capture_output=True, text=True, check=True)
    config = {
        "os": "linux",
        "architecture": architecture.stdout.strip(),
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "86400"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE, _WAIT_MASTER_IMAGE], "Layers": ["layer.tar"]}]
    documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    return _tar({"layer.tar": layer, **documents}, {})


def _tar(files, links):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
        for name, target in links.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return buffer.getvalue()
