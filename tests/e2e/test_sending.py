"""The informer, and each kind of change, against the real API server."""

import asyncio
import socket
import time
from contextlib import ExitStack, suppress

import pytest

from lahar_api import keys
from lahar_api.kinds import CONFIG_MAP, JOB, POD, POD_GROUP, QUEUE
from lahar_api.podgroup import PodGroupStatus, Wait
from lahar_api.quantities import parse_amounts
from lahar_kube.changes import BindPod, ConfirmAlive, ConfirmGone, Create, Delete, DeleteOwned, Ensure, Patch
from lahar_kube.client import Client
from lahar_kube.credentials import Credentials
from lahar_kube.decoding import convert
from lahar_kube.errors import ApiError, Outdated
from lahar_kube.informer import Informer
from lahar_kube.sending import Sender
from lahar_kube.store import Store
from lahar_kube.writer import Writer
from lahar_operator.scheduling import writes
from lahar_operator.scheduling.dry_runs import DryRuns
from lahar_scheduler import plan
from tests.e2e.support.objects import job, node, pod, pod_group, queue, task
from tests.e2e.support.waiting import eventually


def run(cluster, scenario):
    async def main():
        async with Client(Credentials(str(cluster.kubeconfig))) as client, asyncio.timeout(30):
            store = Store()
            await scenario(client, store, Sender(client, store, {POD, POD_GROUP, QUEUE}).send)

    asyncio.run(main())


def foreign_pod(cluster, name="p", **fields):
    return pod(name, namespace=cluster.namespace, schedulerName="nobody", **fields)


def test_a_change_can_be_repeated_and_never_reaches_a_namesake(control_plane):
    async def scenario(client, store, send):
        create = Create(POD, foreign_pod(control_plane))
        await send(create)
        await send(create)
        old = store.get(POD, create.key)
        await send(Delete(POD, old))
        await send(Delete(POD, old))
        assert store.get(POD, create.key) is None

        await send(create)
        new = store.get(POD, create.key)
        for change in (
            BindPod(old, "node"),
            Patch(POD, old, {"metadata": {"labels": {"a": "b"}}}),
            Patch(POD, old, {"status": {"reason": "Old"}}, status=True),
            ConfirmAlive(POD, old),
            ConfirmGone(POD, new.key),
        ):
            with pytest.raises(Outdated):
                await send(change)
        await send(Delete(POD, old))
        assert await client.get(POD, create.key) == new

        await send(BindPod(new, "node"))
        await send(BindPod(new, "node"))
        with pytest.raises(Outdated):
            await send(BindPod(new, "other"))
        await send(Delete(POD, new))
        assert store.get(POD, create.key).metadata.deleting

    run(control_plane, scenario)


def test_the_status_of_a_custom_resource_does_not_reach_a_namesake(cluster):
    async def scenario(client, store, send):
        old = await client.create(QUEUE, queue("twice"))
        await send(Delete(QUEUE, old))
        new = await client.create(QUEUE, queue("twice"))
        with pytest.raises(Outdated):
            await send(Patch(QUEUE, old, {"status": {"reservation": {"nodes": ["old"]}}}, status=True))
        assert "reservation" not in cluster.status("Queue", "twice")
        await client.patch(QUEUE, "twice", {"metadata": {"labels": {"changed": "since"}}})
        await send(Patch(QUEUE, new, {"status": {"reservation": {"nodes": ["new"]}}}, status=True))
        assert cluster.status("Queue", "twice")["reservation"] == {"nodes": ["new"]}

    run(cluster, scenario)


def test_what_belongs_to_someone_else_is_left_alone(control_plane):
    async def scenario(client, store, send):
        body = {"metadata": {"name": "theirs", "namespace": control_plane.namespace}, "data": {"a": "b"}}
        key = (await client.create(CONFIG_MAP, body)).key
        with pytest.raises(ApiError, match="belongs to something else"):
            await send(Ensure(CONFIG_MAP, key, "our-uid", dict, lambda: {"data": {"a": "ours"}}))
        await send(DeleteOwned(CONFIG_MAP, key, "our-uid"))
        assert control_plane.get("ConfigMap", "theirs")["data"] == {"a": "b"}

    run(control_plane, scenario)


def test_the_informer_reads_long_lines_and_finds_deletions_made_while_its_watch_expired(control_plane):
    async def scenario(client, store, send):
        changes = asyncio.Queue()
        store.listen(POD, lambda old, new: changes.put_nowait(None))

        async def until_it_has(*names):
            while {p.metadata.name for p in store.all(POD) if p.metadata.namespace == control_plane.namespace} != {
                *names
            }:
                await changes.get()

        informer = Informer(client, store, POD)
        running = asyncio.create_task(informer.run())
        await informer.listed.wait()
        control_plane.create(foreign_pod(control_plane, "long", annotations={"text": "x" * 250_000}))
        await until_it_has("long")
        # These calls block the event loop, so the informer sleeps through all of them.
        control_plane.restart_api_server()
        control_plane.delete("Pod", "long")
        control_plane.create(foreign_pod(control_plane, "new"))
        control_plane.restart_api_server()
        await until_it_has("new")
        running.cancel()

    run(control_plane, scenario)


def test_the_writes_for_the_schedulers_decisions(cluster):
    cluster.stop_lahar()  # Its scheduler would write to the same PodGroup.
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        cluster.delete(kind, "lahar")

    async def scenario(client, store, send):
        writer = Writer(send)
        running = asyncio.create_task(writer.run())
        gates = [{"name": keys.QUEUE_GATE}]
        create = Create(POD, foreign_pod(cluster, schedulingGates=gates))
        create_group = Create(POD_GROUP, pod_group("g", namespace=cluster.namespace))
        while await writer.apply([create, create_group]):  # noqa: ASYNC110
            await asyncio.sleep(0.05)  # The API server takes a moment to drop the webhooks.

        async def pod_after(*changes):
            assert await writer.apply(changes) == []
            return store.get(POD, create.key)

        found = await pod_after()
        found = await pod_after(*writes.lift_gate(plan.LiftGate(found), found))
        assert found.spec.scheduling_gates == ()
        mark = plan.MarkUnschedulable(found, "Unschedulable", "no room")
        found = await pod_after(*writes.mark_unschedulable(mark, found, time.time()))
        assert found.condition("PodScheduled").message == "no room"
        assert writes.mark_unschedulable(mark, found, time.time()) == []
        assert (await pod_after(writes.nominate(plan.Nominate(found, "n")))).status.nominated_node_name == "n"
        assert (await pod_after(writes.nominate(plan.Nominate(found, "")))).status.nominated_node_name == ""

        group = store.get(POD_GROUP, create_group.key)
        for status, anchor in (
            (PodGroupStatus("Inqueue", running=1, waiting=Wait("A", "a", "mend it")), "rack"),
            (PodGroupStatus("Inqueue", waiting=Wait("B", "b")), ""),
            (PodGroupStatus("Running"), ""),
        ):
            await pod_after(*writes.report_group(plan.ReportGroup(group, status, anchor), group, assumed=False))
            group = store.get(POD_GROUP, group.key)
            assert (group.status, group.metadata.annotations.get(keys.ANCHOR, "")) == (status, anchor)

        found = await pod_after(
            BindPod(found, "n"),
        )
        found = await pod_after(writes.evict(plan.Evict(found, group, "preempt", "for another job"), time.time()))
        assert found.metadata.deleting
        assert found.condition("DisruptionTarget").reason == "PreemptionByScheduler"
        assert found.condition("PodScheduled").status == "True"
        running.cancel()

    run(cluster, scenario)


def test_a_dry_run_answers_although_the_quota_is_used_up_and_the_name_is_taken(control_plane):
    cluster = control_plane
    defaults = {"type": "Container", "defaultRequest": {"ephemeral-storage": "1Gi"}}
    hard = {"requests.cpu": "0"}  # So it is used up whether or not the quota controller has seen the pod.
    cluster.create(foreign_pod(cluster, "j-w-0", cpu=0))
    cluster.create(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": {"limits": [defaults]}}
    )
    cluster.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": hard}})
    cluster.patch("ResourceQuota", "q/status", {"status": {"hard": hard, "used": hard}})

    async def scenario(client, store, send):
        while True:  # Admission learns of the quota by a watch.
            try:
                await client.create(POD, foreign_pod(cluster), params={"dryRun": "All"})
            except ApiError as error:
                if "exceeded quota" in error.message:
                    break
        writer, told = Writer(send), asyncio.Queue()
        dry_runs = DryRuns(store, writer, "volcano", lambda uid, pods: told.put_nowait(pods))
        running = [asyncio.create_task(loop()) for loop in (writer.run, *dry_runs.loops)]
        document = job("j", task("w", 2, cpu=3), namespace=cluster.namespace)
        document["metadata"]["uid"] = "not-stored"
        dry_runs.on_job(None, convert(JOB, document))
        [container] = (await told.get())["w"].spec.containers
        assert parse_amounts(container.resources.requests) == parse_amounts({"cpu": "3", "ephemeral-storage": "1Gi"})
        for each in running:
            each.cancel()

    run(cluster, scenario)
    assert len(cluster.items("Pod")) == 1


def test_placeholders_have_the_tolerations_that_admission_adds(cluster):
    taint = {"key": "accelerator", "effect": "NoSchedule"}
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": cluster.namespace}}
    cluster.create(runtime | {"handler": "gpu", "scheduling": {"tolerations": [taint | {"operator": "Exists"}]}})
    cluster.create(node("n1", taints=[taint]))
    on_it = {"runtimeClassName": cluster.namespace}
    cluster.create(job("j", task("w", 2, pod=on_it), task("launcher", pod=on_it, dependsOn={"name": ["w"]})))
    cluster.expect_placed("j", 3)
    cluster.delete("RuntimeClass", cluster.namespace)


def test_namespaces_whose_pod_webhook_hangs_delay_no_other(cluster):
    assert cluster.sandbox  # On another cluster this skips the test, whose webhook is on loopback.
    hung = [cluster.add_namespace(f"hung{number}", labels={"hangs": "true"}) for number in range(2)]
    cluster.create(node("n1", cpu=200))
    with socket.create_server(("127.0.0.1", 0), backlog=256) as silent:  # It takes connections, and never answers.
        webhook = {
            "name": "hangs.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{silent.getsockname()[1]}/"},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "namespaceSelector": {"matchLabels": {"hangs": "true"}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "failurePolicy": "Ignore",
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        cluster.create(kind | {"metadata": {"name": "hangs"}, "webhooks": [webhook]})

        async def until_it_hangs(client, store, send):
            with suppress(TimeoutError):
                while True:
                    await asyncio.wait_for(client.create(POD, pod("p", namespace=hung[0]), params={"dryRun": "All"}), 1)

        run(cluster, until_it_hangs)
        for namespace in hung:
            cluster.create(job("stuck", task("w", 32), namespace=namespace))
        silent.settimeout(20)
        with ExitStack() as held:
            for _ in range(32):
                held.enter_context(silent.accept()[0])
            cluster.create(job("free", task("w", 2)))
            cluster.expect_placed("free", 2)
            # It has overtaken them: none of their creates has timed out yet.
            assert [cluster.items("Pod", namespace=namespace) for namespace in hung] == [[], []]
        cluster.delete("MutatingWebhookConfiguration", "hangs")
    eventually(lambda: [len(cluster.items("Pod", namespace=namespace)) for namespace in hung], equals=[32, 32])
