"""Builds the Dockerfile with buildah, and stand-ins for the two public images. All is kept in the user's cache."""

import ast
import fcntl
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from lahar_sandbox.programs import install_programs

CHECKOUT = Path(__file__).parents[2]
EXAMPLE = CHECKOUT / "examples/resumable.yaml"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "lahar/images"
ARCHIVES = _LAHAR_TAR, _PYTORCH_TAR = CACHE / "lahar.tar", CACHE / "pytorch.tar"
REPOSITORY, TAG = "localhost/lahar", "built"
IMAGE = f"{REPOSITORY}:{TAG}"

_BASE = "localhost/python:stand-in"
# The versions are those of the Dockerfile's base image, and of the example's image.
_PYTHON = "python-3.13", ("python 3.13.*",)
_PYTORCH = "pytorch-2.7", ("pytorch 2.7.* cpu_generic*",)
_PIP_SETTINGS = ("index-url", "extra-index-url", "trusted-host", "proxy", "cert", "timeout", "default-timeout")


def build_all():
    name = example_image()
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]  # The one that this debootstrap is sure to know.
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _make("debian", suite, lambda: _bootstrap_debian(suite))
        _make("python", _PYTHON, lambda: _stand_in(_BASE, *_PYTHON))
        _make("pytorch", (_PYTORCH, name), lambda: _stand_in(_new_archive(_PYTORCH_TAR, name), *_PYTORCH))
        _make("lahar", _build_dockerfile(), lambda: _buildah("push", IMAGE, _new_archive(_LAHAR_TAR, IMAGE)))
        _buildah("rm", "--all")
        _buildah("rmi", "--prune")


def _make(name, inputs, build):
    """Build, unless the last build that finished had the same inputs."""
    stamp = CACHE / f"{name}.inputs"
    if not (stamp.exists() and stamp.read_text() == repr(inputs)):
        print(f"Making the image {name} in {CACHE}", file=sys.stderr)
        stamp.unlink(missing_ok=True)
        build()
        stamp.write_text(repr(inputs))


def example(kind):
    [found] = (each for each in yaml.safe_load_all(EXAMPLE.read_text()) if each["kind"] == kind)
    return found


def example_image():
    tasks = example("Job")["spec"]["tasks"]
    [image] = {each["image"] for task in tasks for each in task["template"]["spec"]["containers"]}
    return image


def _bootstrap_debian(suite):
    root = CACHE / "debian"
    shutil.rmtree(root, ignore_errors=True)
    _run("debootstrap", "--variant=minbase", suite, root)
    for downloads in ("var/cache/apt", "var/lib/apt/lists"):
        shutil.rmtree(root / downloads)


def _stand_in(image, folder, packages):
    """Debian, with those packages of conda-forge in /usr/local."""
    prefix = Path(install_programs(folder, packages, ("python",))["python"]).parents[1]
    container = _buildah("from", "scratch")
    _buildah("copy", container, CACHE / "debian", "/")
    _buildah("copy", container, prefix, "/usr/local")
    # The packages' scripts, such as torchrun, name the folder in which they were installed.
    link = ["sh", "-c", 'mkdir -p "${0%/*}" && ln -s /usr/local "$0"', prefix]
    _buildah("run", "--isolation=chroot", container, *link)
    _buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/usr/sbin", container)
    _buildah("commit", "--rm", container, image)


def _build_dockerfile():
    """Return the image's ID. Buildah itself knows which layers it can use again."""
    print("Building the Dockerfile", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        build = ["build", "--layers", "--pull-never", "--isolation=chroot", f"--build-arg=BASE_IMAGE={_BASE}"]
        build += _pip_mounts(Path(folder))
        # With a tag, the first stage's layers are spared when those of earlier builds are pruned.
        _buildah(*build, "--target=build", f"--tag={REPOSITORY}:first-stage", CHECKOUT)
        _buildah(*build, f"--tag={IMAGE}", CHECKOUT)
    return _buildah("images", "--quiet", IMAGE)


def _pip_mounts(folder):
    """Let pip in the build reach the index as this machine's does. Mounts leave no credentials in a layer."""
    listing = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    found = dict(line.split("=", 1) for line in listing.splitlines())
    settings = {
        name: ast.literal_eval(found[f"{section}.{name}"])
        for section in ("global", "install", ":env:")  # Each overrides the one before.
        for name in _PIP_SETTINGS
        if f"{section}.{name}" in found
    }
    mounts = [f"--volume={folder}/pip.conf:/etc/pip.conf:ro"]
    if "cert" in settings:
        mounts.append(f"--volume={settings['cert']}:/etc/pip.pem:ro")
        settings["cert"] = "/etc/pip.pem"
    lines = [f"{name} = {' '.join(value.split())}\n" for name, value in settings.items()]
    (folder / "pip.conf").write_text("".join(["[global]\n", *lines]))
    return mounts


def _new_archive(path, image):
    """Buildah's name for a file that holds that image."""
    path.unlink(missing_ok=True)
    return f"docker-archive:{path}:{image}"


def _buildah(*arguments):
    return _run("buildah", f"--root={CACHE}/storage", f"--runroot={CACHE}/run", "--storage-driver=overlay", *arguments)


def _run(*command):
    """Run it in a mount namespace of its own, so that it leaves no mounts, and no state in /var/lib."""
    private = ["unshare", "--mount", "sh", "-c", 'mount --no-mtab -t tmpfs tmpfs /var/lib && exec "$@"', "sh"]
    result = subprocess.run([*private, *command], capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout.strip()
