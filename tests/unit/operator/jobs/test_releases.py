"""The record of a release, for gangs too large to be listed pod by pod."""

from datetime import UTC, datetime

import pytest

from lahar_api import keys, releases
from lahar_api.kinds import JOB, POD
from lahar_api.limits import MAX_REPLICAS
from lahar_api.meta import ObjectMeta, OwnerReference
from lahar_api.pod import Pod, PodSpec
from lahar_api.releases import format_release, parse_release
from lahar_kube.decoding import convert
from tests.e2e.support.objects import task
from tests.unit.operator.jobs.bench import Bench, policy

PREFIX = "j" * 55 + "-w"
OWNERS = (OwnerReference(JOB.api_version, JOB.name, "j", "uid", controller=True),)


def replica(index, second):
    created = datetime.fromtimestamp(1_800_000_000 + second, UTC)
    uid = f"{index:018}{second:018}"
    return Pod(ObjectMeta(f"{PREFIX}-{index}", uid=uid, creation_timestamp=created, owner_references=OWNERS), PodSpec())


def test_the_most_scattered_release_fits_in_an_annotation_and_spares_replacements():
    pods = [replica(index, index // 1000) for index in range(0, MAX_REPLICAS, 2)]
    text = format_release(pods)
    assert len(text) < 200 * 2**10
    release = parse_release(text, {PREFIX: MAX_REPLICAS})
    assert release.names == {pod.metadata.name for pod in pods}
    assert all(map(release.has, pods))
    newest = (MAX_REPLICAS - 1) // 1000
    assert not any(map(release.has, (replica(0, newest), replica(1, 0), replica(MAX_REPLICAS - 2, newest + 1))))


@pytest.mark.parametrize("entry", ["", "j-w", "j-w:3-1:5", "j-w:0:soon", "other:0:5", "j-w:2-49999:5"])
def test_an_entry_that_names_no_replica_is_left_out(entry):
    assert parse_release(f"{entry},j-w-1:uid", {"j-w": 2}).names == {"j-w-1"}


@pytest.mark.parametrize("is_deleted", [True, False], ids=["deleted", "only marked"])
def test_pods_that_are_released_by_range_are_made_again_once(monkeypatch, is_deleted):
    monkeypatch.setattr(releases, "_MOST_BY_UID", 1)
    b = Bench(task("w", 4), policies=policy("PodEvicted", "AbortJob"), starts=False).settle(60)
    before, names = b.uids, ["j-w-0", "j-w-2", "j-w-3"]
    text = format_release(convert(POD, b.pods[name]) for name in names)
    assert "j-w:0+2:" in text
    b.edit_group({"metadata": {"annotations": {keys.RELEASED_PODS: text}}})
    for name in names if is_deleted else ():
        b.remove(POD, name)
    b.restart()
    assert (b.settle().phase, b.replaced(before)) == ("Pending", set(names))
    assert b.is_at_rest()
    assert b.evict("j-w-0").settle().phase == "Aborted"
