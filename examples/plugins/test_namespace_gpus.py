from namespace_gpus import NamespaceGpus

from lahar.plugins import Gang, Quota


def test_each_namespace_has_a_quota_of_its_own():
    plugin = NamespaceGpus(gpus=8, exceptions={"nlp": 32})
    assert plugin.quota(Gang(namespace="vision")) == Quota("namespace vision", {"nvidia.com/gpu": 8})
    assert plugin.quota(Gang(namespace="nlp")) == Quota("namespace nlp", {"nvidia.com/gpu": 32})
