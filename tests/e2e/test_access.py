"""What users can do with the roles that Kubernetes and the chart give them."""

from concurrent.futures import ThreadPoolExecutor

from tests.e2e.support.objects import command, job, queue, task
from tests.e2e.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"


def grant(cluster, user, role, kind="ClusterRole"):
    binding = {"roleRef": {"apiGroup": RBAC, "kind": kind, "name": role}, "subjects": [{"kind": "User", "name": user}]}
    cluster.create({"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "metadata": {"generateName": "r-"}} | binding)


def may(cluster, user, verb, resource):
    plural, _, group = resource.partition(".")
    plural, _, subresource = plural.partition("/")
    asked = {"verb": verb, "group": group, "resource": plural, "subresource": subresource}
    review = {"spec": {"user": user, "resourceAttributes": asked | {"namespace": cluster.namespace}}}
    return cluster.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]


def send(cluster, user, action, target):
    return cluster.kubectl("create", f"--as={user}", "-f", "-", stdin=[command(action, target)], check=False).stderr


def test_the_built_in_roles_cover_jobs_and_leave_queues_to_administrators(cluster):
    roles = ("view", "edit", "admin")
    for role in roles:
        grant(cluster, role, role)
    expected = {
        ("list", "jobs.batch.volcano.sh"): ["view", "edit", "admin"],
        ("create", "jobs.batch.volcano.sh"): ["edit", "admin"],
        ("create", "commands.bus.volcano.sh"): ["edit", "admin"],
        ("patch", "jobs/status.batch.volcano.sh"): [],
        ("patch", "queues.scheduling.volcano.sh"): [],
    }
    eventually(lambda: {ask: [role for role in roles if may(cluster, role, *ask)] for ask in expected}, equals=expected)


def test_a_command_does_only_what_its_author_could(cluster):
    others, train = cluster.create(queue("others")), cluster.create(job("train", task("t")))
    rules = [{"apiGroups": ["bus.volcano.sh"], "resources": ["commands"], "verbs": ["create", "get", "patch"]}]
    cluster.create({"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": {"name": "commands"}, "rules": rules})
    grant(cluster, "sender", "commands", "Role")
    grant(cluster, "editor", "edit")
    grant(cluster, "editor", "lahar-cluster-admin")  # In one namespace, which gives no right to a queue.
    eventually(lambda: all(may(cluster, user, "create", "commands.bus.volcano.sh") for user in ("sender", "editor")))
    eventually(lambda: may(cluster, "editor", "patch", "jobs.batch.volcano.sh"))

    assert "editor may not patch queues.scheduling.volcano.sh 'others'" in send(cluster, "editor", "CloseQueue", others)
    assert "sender may not patch jobs.batch.volcano.sh 'train'" in send(cluster, "sender", "AbortJob", train)

    # Nor can a harmless Command be turned on a queue afterwards.
    harmless = command("CloseQueue", others) | {"metadata": {"name": "later"}}
    cluster.create(harmless | {"target": harmless["target"] | {"kind": "Other"}})
    retarget = "patch", "commands", "later", "--as=sender", "--type=merge", '--patch={"target":{"kind":"Queue"}}'
    assert "sender may not patch queues" in cluster.kubectl(*retarget, check=False).stderr

    assert send(cluster, "editor", "AbortJob", train) == ""
    cluster.expect_phase("train", "Aborted")
    assert cluster.queue_state("others") == "Open"


def test_a_service_accounts_burst_of_jobs_leaves_the_webhooks_a_seat_in_the_api_server(cluster):
    robot, at_once = f"system:serviceaccount:{cluster.namespace}:robot", 150  # An idle API server has 56 seats for it.
    grant(cluster, robot, "edit")
    eventually(lambda: may(cluster, robot, "create", "jobs.batch.volcano.sh"))

    def submit(name):
        return cluster.call(
            "POST", cluster.path("Job"), job(name, task("t")), {"Impersonate-User": robot}, dryRun="All"
        )

    with ThreadPoolExecutor(at_once) as pool:
        admitted = list(pool.map(submit, (f"j{number}" for number in range(at_once))))
    assert [each["spec"]["queue"] for each in admitted] == ["default"] * at_once
