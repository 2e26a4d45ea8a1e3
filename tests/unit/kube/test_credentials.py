"""Credentials come from a kubeconfig, read as kubectl reads it, or in a pod from its service account."""

import asyncio

import pytest
import yaml
from kubernetes.config import incluster_config

from lahar_api.errors import UserError
from lahar_kube import credentials
from lahar_webhooks.certificates import issue_certificate


def test_the_token_is_sent_and_read_again_after_a_rejection(tmp_path, monkeypatch):
    files = {"token": b"first", "ca.crt": issue_certificate(["api.invalid"]).authority, "namespace": b"lahar-system"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / "ca.crt"))
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT_NAMESPACE", tmp_path / "namespace")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "api.invalid")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")

    async def headers(who):
        first = await who.authorization()
        (tmp_path / "token").write_text("second")
        who._loaded_at -= 1
        await who.rejected()
        return [first.lower(), (await who.authorization()).lower()]

    who = credentials.Credentials()
    assert (who.server, who.namespace) == ("https://api.invalid:443", "lahar-system")
    assert asyncio.run(headers(who)) == ["bearer first", "bearer second"]


def kubeconfig(folder, current="a", **cluster):
    config = {
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.invalid"} | cluster} for name in "ab"],
        "users": [{"name": name, "user": {"token": name}} for name in "ab"],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}} for name in "ab"],
    }
    (folder / "config").write_text(yaml.safe_dump(config | ({"current-context": current} if current else {})))
    return str(folder / "config")


@pytest.mark.parametrize("current", ["a", "deleted", None])
def test_a_named_context_needs_no_current_one(tmp_path, current):
    who = credentials.Credentials(kubeconfig(tmp_path, current), "b")
    assert (who.server, who.namespace) == ("https://b.invalid", "b")


LISTS = {
    "an empty file": ["", None],
    "only a comment": ["# none yet\n", None],
    "an empty file last": [None, ""],
    "the first current context holds": [None, "current-context: b"],
    "an empty current context is none": ['{current-context: "", clusters: null}', None],
    "the first user of a name holds": [None, "users: [{name: a, user: {token: other}}]"],
}


@pytest.mark.parametrize("texts", LISTS.values(), ids=LISTS)
def test_a_list_of_files_is_merged_as_kubectl_does(tmp_path, monkeypatch, texts):
    """None stands for a whole kubeconfig."""
    (tmp_path / "other").write_text(next(text for text in texts if text is not None))
    paths = [kubeconfig(tmp_path) if text is None else str(tmp_path / "other") for text in texts]
    monkeypatch.setenv("KUBECONFIG", ":".join([str(tmp_path / "absent"), *paths]))
    who = credentials.Credentials()
    assert (who.server, asyncio.run(who.authorization())) == ("https://a.invalid", "Bearer a")


def test_a_relative_path_is_beside_the_file_that_names_it(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/user").write_text("users: [{name: a, user: {tokenFile: token}}]")
    (tmp_path / "mine/token").write_text("beside")
    who = credentials.Credentials(f"{tmp_path}/mine/user:{kubeconfig(tmp_path)}")
    assert asyncio.run(who.authorization()) == "Bearer beside"


def test_an_empty_file_alone_is_no_kubeconfig(tmp_path):
    (tmp_path / "empty").touch()
    with pytest.raises(UserError, match=r"^no kubeconfig at"):
        credentials.Credentials(str(tmp_path / "empty"))


def test_a_switch_of_context_does_not_bring_another_clusters_token(tmp_path):
    who = credentials.Credentials(kubeconfig(tmp_path, "a"))
    kubeconfig(tmp_path, "b")
    who._loaded_at -= 1
    asyncio.run(who.rejected())
    assert (who.server, asyncio.run(who.authorization())) == ("https://a.invalid", "Bearer a")


@pytest.mark.parametrize("asked", [{"kubeconfig": "mistyped"}, {"context": "prod"}])
def test_a_pods_own_cluster_does_not_stand_in_for_a_named_one(tmp_path, monkeypatch, asked):
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "api.invalid")
    with pytest.raises(UserError, match="no kubeconfig at"):
        credentials.Credentials(**asked)


PROXY, OWN_PROXY = "http://proxy.invalid", "http://own.invalid"
PROXIES = {
    "the environment's": ({}, PROXY),
    "a name in NO_PROXY": ({"server": "https://api.inside.invalid:6443"}, None),
    "a range in NO_PROXY": ({"server": "https://192.0.2.1"}, None),
    "loopback, as the sandbox is": ({"server": "https://127.0.0.1:6443"}, None),
    "the kubeconfig's always holds": ({"server": "https://127.0.0.1:6443", "proxy-url": OWN_PROXY}, OWN_PROXY),
}


@pytest.mark.parametrize(("cluster", "proxy"), PROXIES.values(), ids=PROXIES)
def test_which_proxy_is_used(tmp_path, monkeypatch, cluster, proxy):
    monkeypatch.setenv("https_proxy", PROXY)
    monkeypatch.setenv("no_proxy", ".inside.invalid,192.0.2.0/24")
    assert credentials.Credentials(kubeconfig(tmp_path, **cluster)).proxy == proxy


def test_the_pods_token_does_not_stand_in_for_a_kubeconfig_that_is_being_rewritten(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", kubeconfig(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "api.invalid")
    who = credentials.Credentials()
    (tmp_path / "config").write_text("")
    who._loaded_at -= 1
    with pytest.raises(UserError, match="no kubeconfig at"):
        asyncio.run(who.rejected())
