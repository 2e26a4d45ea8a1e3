"""In a pod, the credentials are its service account's."""

import asyncio

from kubernetes.config import incluster_config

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
