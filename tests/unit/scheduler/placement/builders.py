"""Networks, rules and storage in a line each."""

from tests.e2e.support.objects import hyper_node, job, node, pod, scheduler_conf, task

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
SOFT = {"mode": "soft"}


def plugins(*names, actions="enqueue, allocate, backfill", **arguments):
    """Gangs and filters, and these plugins. Keywords give a plugin's arguments, with _ for - in its name."""
    given = [{"name": name.replace("_", "-"), "arguments": values} for name, values in arguments.items()]
    return scheduler_conf(
        actions, ["priority", "gang", *["predicates"] * ("predicates" not in arguments), *names, *given]
    )


def hard(tier=None):
    limit = {"highestTierName" if isinstance(tier, str) else "highestTierAllowed": tier}
    return {"mode": "hard"} | (limit if tier is not None else {})


def fabric(connected=True, **capacity):
    """Racks r0 to r3 of two 4-CPU nodes, n0 to n7; spines s0 {r0, r1} and s1 {r2, r3}; `top` above them."""
    return [
        *(node(f"n{number}", **capacity) for number in range(8)),
        *(hyper_node(f"r{r}", 1, f"n{2 * r}", f"n{2 * r + 1}", tier_name="example.com/rack") for r in range(4)),
        *(hyper_node(f"s{s}", 2, f"r{2 * s}", f"r{2 * s + 1}", tier_name="spine") for s in range(2)),
        *[hyper_node("top", 3, "s0", "s1")] * connected,
    ]


def busy(*numbers, cpu=4, **fields):
    """Another scheduler's pods, on nodes by number."""
    return [pod(f"on-n{number}", cpu, nodeName=f"n{number}", schedulerName="other", **fields) for number in numbers]


def gang(replicas, topology=None, cpu=4, name="j", minimum=None, priority=None, **fields):
    spec = {"networkTopology": topology, "minAvailable": minimum, "priorityClassName": priority}
    spec = {key: value for key, value in spec.items() if value is not None}
    return job(name, task("w", replicas, cpu, **fields), **spec)


def partitions(total, size, minimum, topology=None):
    policy = {"totalPartitions": total, "partitionSize": size, "minPartitions": minimum}
    return {"partitionPolicy": policy | ({"networkTopology": topology} if topology else {})}


def nodes_of(world, name="j"):
    return " ".join(sorted(world.placed(name).values()))


def term(key, **labels):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}}


def near(key, **labels):
    return {"affinity": {"podAffinity": {REQUIRED: [term(key, **labels)]}}}


def apart(key, **labels):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term(key, **labels)]}}}


def spread(key, when="DoNotSchedule", **labels):
    return {"topologySpreadConstraints": [term(key, **labels) | {"maxSkew": 1, "whenUnsatisfiable": when}]}


def mounts(*claims):
    return {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]}


def storage_class(name, provisioner="kubernetes.io/no-provisioner", mode="WaitForFirstConsumer"):
    return _object("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode)


def claim(name, storage_class, size="1Gi", access="ReadWriteOnce"):
    spec = {"storageClassName": storage_class, "accessModes": [access], "resources": {"requests": {"storage": size}}}
    return _object("v1", "PersistentVolumeClaim", name, spec=spec)


def volume(name, storage_class, *hosts, size="1Gi"):
    reach = {"nodeSelectorTerms": [{"matchExpressions": [{"key": HOST, "operator": "In", "values": list(hosts)}]}]}
    spec = {"storageClassName": storage_class, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}}
    spec |= {"nodeAffinity": {"required": reach}, "csi": {"driver": "disks.example.com", "volumeHandle": name}}
    return _object("v1", "PersistentVolume", name, spec=spec, status={"phase": "Available"})


def bound(document, volume_name):
    """The claim as the volume controller leaves it."""
    metadata = document["metadata"] | {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    return document | {"metadata": metadata, "spec": document["spec"] | {"volumeName": volume_name}}


def _object(version, kind, name, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}
