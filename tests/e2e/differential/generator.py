"""Small random clusters, and pods to try on them.

Many clusters stand side by side in one API server. A taint keeps each one's pods to its own nodes, and its topology
keys, label values, drivers and classes are its own.
"""

import random

from lahar_api import keys
from tests.e2e.support.objects import amounts, container, node, pod

PROBE = "probe"  # The PodGroup of the pods that are tried.
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_ZONE, _OLD_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
_ZONES = ("a", "b", "c")
_STORAGE = "storage.k8s.io/v1"


class RandomCluster:
    def __init__(self, api, seed, probes):
        self._api, self._random, self._probes = api, random.Random(seed), probes
        self._name = name = f"c{seed}"
        self._host, self._zone, self._driver = f"{name}/host", f"{name}/zone", f"{name}.example.com"
        self._nodes = [f"{name}-n{number}" for number in range(self._random.randint(3, 6))]
        self._namespaces = [f"{name}-one", f"{name}-two"]
        self._apps = [f"{name}-red", f"{name}-blue"]
        self._claims = {namespace: [] for namespace in self._namespaces}
        self._made = 0

    def create(self):
        for namespace in self._namespaces:
            self._create("v1", "Namespace", {"name": namespace, "labels": {"team": self._one("x", "y")}})
        for name in self._nodes:
            self._node(name)
        if has_storage := self._chance(0.5):
            self._storage()
        for _ in range(self._random.randint(2, 7)):
            self._resident(has_storage)
        for _ in range(self._probes):
            self._probe(has_storage)

    # Chance

    def _chance(self, probability):
        return self._random.random() < probability

    def _one(self, *options):
        return self._random.choice(options)

    def _some(self, options):
        return self._random.sample(list(options), self._random.randint(1, min(2, len(options))))

    def _several(self, make):
        return [make() for _ in range(self._one(1, 1, 2))]

    def _maybe(self, probability, fields):
        return {key: value for key, value in fields.items() if self._chance(probability)}

    def _fresh(self, prefix):
        self._made += 1
        return f"{self._name}-{prefix}{self._made}"

    def _create(self, version, kind, metadata, **fields):
        return self._api.create({"apiVersion": version, "kind": kind, "metadata": metadata, **fields})

    # Nodes

    def _node(self, name):
        zone = self._one(*_ZONES)
        labels = self._maybe(0.9, {self._host: name, self._zone: zone})
        labels |= self._maybe(0.6, {"disk": self._one("ssd", "hdd"), "age": self._one("1", "5", "old")})
        labels |= self._maybe(0.8, {self._one(_ZONE, _ZONE, _OLD_ZONE): zone})
        taints = [{"key": self._name, "effect": "NoSchedule"}]
        if self._chance(0.25):
            taints.append({"key": "special", "value": self._one("x", "y"), "effect": self._effect()})
        room = {"cpu": self._one(2, 4, 8), "memory": "8Gi", "gpu": self._one(None, 2), "pods": self._one(2, 20, 20, 20)}
        self._api.create(node(name, **room, labels=labels, taints=taints, unschedulable=self._chance(0.1)))

    def _effect(self):
        return self._one("NoSchedule", "NoExecute", "PreferNoSchedule")

    def _requirement(self, values_by_key):
        key, operator = self._one(*values_by_key), self._one("In", "In", "NotIn", "Exists", "DoesNotExist")
        return {"key": key, "operator": operator, "values": self._some(values_by_key[key]) if "In" in operator else []}

    def _node_requirement(self):
        if self._chance(0.2):
            return {"key": "age", "operator": self._one("Gt", "Lt"), "values": [self._one("1", "3")]}
        return self._requirement({self._zone: _ZONES, "disk": ("ssd", "hdd"), self._host: self._nodes})

    def _node_term(self):
        by_name = {"key": "metadata.name", "operator": self._one("In", "NotIn"), "values": [self._one(*self._nodes)]}
        by_label = {"matchExpressions": self._several(self._node_requirement)}
        return self._maybe(0.9, by_label) | self._maybe(0.2, {"matchFields": [by_name]})

    # Storage

    def _storage(self):
        self._create(_STORAGE, "CSIDriver", {"name": self._driver}, spec={"storageCapacity": self._chance(0.4)})
        for name in self._nodes:
            driver = {"name": self._driver, "nodeID": name, "allocatable": {"count": self._one(0, 1, 1, 2, 9)}}
            self._create(_STORAGE, "CSINode", {"name": name}, spec={"drivers": [driver] * self._chance(0.8)})
        zones = {"allowedTopologies": [{"matchLabelExpressions": [{"key": self._zone, "values": self._some(_ZONES)}]}]}
        late = {"volumeBindingMode": "WaitForFirstConsumer"}
        for name, fields in {
            "static": {"provisioner": "kubernetes.io/no-provisioner", **late},
            "dynamic": {"provisioner": self._driver, **late, **self._maybe(0.5, zones)},
            "immediate": {"provisioner": self._driver},
        }.items():
            self._create(_STORAGE, "StorageClass", {"name": f"{self._name}-{name}"}, **fields)
        for zone in self._some(_ZONES):
            offer = self._maybe(0.9, {"nodeTopology": {"matchLabels": {self._zone: zone}}, "capacity": self._size()})
            offer |= self._maybe(0.3, {"maximumVolumeSize": self._size()})
            metadata = {"name": self._fresh("room"), "namespace": "default"}
            self._create(_STORAGE, "CSIStorageCapacity", metadata, storageClassName=f"{self._name}-dynamic", **offer)
        for _ in range(4):
            self._volume(self._one("static", "static", "static", "dynamic"))
        for namespace, claims in self._claims.items():
            claims += [self._claim(self._fresh("claim"), namespace) for _ in range(4)]

    def _size(self):
        return self._one("1Gi", "2Gi", "3Gi")

    def _volume(self, storage_class, *, zoned=False, **spec):
        name = self._fresh("volume")
        labels = {"speed": self._one("fast", "slow")}
        labels |= self._maybe(0.4 * zoned, {self._one(_ZONE, _OLD_ZONE): "__".join(self._some(_ZONES))})
        terms = self._several(lambda: {"matchExpressions": [self._node_requirement()]})
        spec = {
            "storageClassName": f"{self._name}-{storage_class}",
            "capacity": {"storage": self._one("2Gi", "3Gi")},
            "accessModes": self._one(["ReadWriteOnce"], ["ReadWriteOnce", "ReadWriteMany"]),
            "csi": {"driver": self._driver, "volumeHandle": self._one(name, name, name, "shared")},
            **self._maybe(0.6, {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}),
            **self._maybe(0.1, {"volumeMode": "Block"}),
            **spec,
        }
        self._create("v1", "PersistentVolume", {"name": name, "labels": labels}, spec=spec)
        if self._chance(0.9):
            self._api.patch("PersistentVolume", f"{name}/status", {"status": {"phase": "Available"}})
        return name

    def _claim(self, name, namespace, owners=()):
        kind = self._one(*["bound", "static", "dynamic"] * 4, "immediate", "selected", "promised", "deleted", "lost")
        storage_class = {"static": "static", "promised": "static", "immediate": "immediate"}.get(kind, "dynamic")
        spec = {
            "storageClassName": f"{self._name}-{storage_class}",
            "accessModes": [self._one(*["ReadWriteOnce"] * 4, "ReadWriteMany", "ReadWriteOncePod")],
            "resources": {"requests": {"storage": self._size()}},
            **self._maybe(0.2, {"selector": {"matchLabels": {"speed": "fast"}}}),
        }
        notes, reference = {}, {"namespace": namespace, "name": name}
        if kind in ("bound", "lost"):
            notes["pv.kubernetes.io/bind-completed"] = "yes"
            # Kubernetes overlooks the zone labels of an ephemeral claim's volume. Lahar does not.
            volume = self._volume("dynamic", zoned=not owners, claimRef=reference) if kind == "bound" else "gone"
            spec["volumeName"] = volume
        elif kind == "promised":
            self._volume("static", claimRef=reference)
        elif kind == "selected":
            # Lahar lets pods on other nodes wait for a volume that many nodes can mount.
            notes["volume.kubernetes.io/selected-node"], spec["accessModes"] = (
                self._one(*self._nodes),
                ["ReadWriteOnce"],
            )
        metadata = reference | {"annotations": notes, "ownerReferences": list(owners)}
        self._create("v1", "PersistentVolumeClaim", metadata, spec=spec)
        if kind == "deleted":
            self._api.delete("PersistentVolumeClaim", name, namespace)
        return name

    def _mounts(self, namespace):
        claims = self._some(self._claims[namespace]) + ["absent"] * self._chance(0.03)
        return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]

    # Pods

    def _pod_selector(self):
        own = {"key": "app", "operator": "In", "values": self._some(self._apps)}
        by_expressions = {"matchExpressions": [own, self._requirement({"tier": ("web", "db")})]}
        return self._one(*[{"matchLabels": {"app": self._one(*self._apps)}}] * 3, by_expressions, by_expressions, {})

    def _pod_term(self, operators=("In",)):
        """kube-scheduler 1.34 misreads NotIn in a new pod's namespace selector (kubernetes/kubernetes#141526)."""
        term = {"topologyKey": self._one(self._host, self._zone)}
        term |= self._maybe(0.95, {"labelSelector": self._pod_selector()})
        if "labelSelector" in term:
            term |= self._maybe(0.3, {self._one("matchLabelKeys", "mismatchLabelKeys"): ["version"]})
        by_team = {"key": "team", "operator": self._one(*operators), "values": ["y"]}
        teams = self._one({}, {"matchLabels": {"team": "x"}}, {"matchExpressions": [by_team]})
        return term | self._maybe(0.3, {"namespaces": self._some(self._namespaces), "namespaceSelector": teams})

    def _affinity_term(self):
        """Kubernetes would put a pod beside one that is terminating. Lahar does not."""
        term = self._pod_term()
        if (selector := term.get("labelSelector")) is not None:
            staying = [*selector.get("matchExpressions", ()), {"key": "leaving", "operator": "DoesNotExist"}]
            term["labelSelector"] = selector | {"matchExpressions": staying}
        return term

    def _spread(self, key):
        hard = self._chance(0.9)
        spread = {"topologyKey": key, "maxSkew": self._one(1, 1, 1, 2), "labelSelector": self._pod_selector()}
        policies = {name: self._one("Honor", "Ignore") for name in ("nodeAffinityPolicy", "nodeTaintsPolicy")}
        spread |= self._maybe(0.5, policies) | self._maybe(0.2, {"matchLabelKeys": ["version"]})
        spread |= self._maybe(0.3 * hard, {"minDomains": self._one(2, 3, 6)})
        return spread | {"whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway"}

    def _toleration(self):
        by_value = {"key": "special", "operator": "Equal", "value": self._one("x", "y")}
        cordon = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}
        toleration = self._one(by_value, by_value, cordon, {"key": "special", "operator": "Exists"})
        return toleration | self._maybe(0.4, {"effect": self._effect()})

    def _container(self, name, port_chance, **fields):
        port = {"containerPort": 80, "hostPort": self._one(80, 80, 81), "protocol": self._one("TCP", "TCP", "UDP")}
        port |= self._maybe(0.5, {"hostIP": self._one("0.0.0.0", "10.0.0.1", "10.0.0.2")})
        room = self._one(None, "250m", "500m", 1), self._one(None, "1Gi", "3Gi"), self._one(*[None] * 9, 1)
        return container(*room, name=name, **fields) | self._maybe(port_chance, {"ports": [port]})

    def _pod(self, prefix, namespace, port_chance, labels=None, **spec):
        labels = {"app": self._one(*self._apps), **(labels or {})}
        labels |= self._maybe(0.7, {"tier": self._one("web", "db"), "version": self._one("1", "2")})
        init = self._container("init", port_chance, **self._maybe(0.5, {"restartPolicy": "Always"}))
        spec |= {"containers": [self._container("main", port_chance)], "schedulerName": "default-scheduler"}
        spec |= self._maybe(0.15, {"initContainers": [init]})
        spec |= self._maybe(0.04, {"resources": {"requests": amounts(cpu=3)}})
        return pod(self._fresh(prefix), namespace=namespace, labels=labels, **spec)

    def _resident(self, has_storage):
        namespace, fate = self._one(*self._namespaces, self._namespaces[0]), self._one(*["stays"] * 7, "leaves", "ends")
        terms = self._several(lambda: self._pod_term(("In", "NotIn")))
        spec = self._maybe(0.15, {"affinity": {"podAntiAffinity": {_REQUIRED: terms}}})
        if has_storage and self._chance(0.6):
            spec["volumes"] = self._mounts(namespace)
        labels = {"leaving": "yes"} if fate == "leaves" else {}
        resident = self._pod("resident", namespace, 0.5, labels, nodeName=self._one(*self._nodes), **spec)
        name = self._api.create(resident)["metadata"]["name"]
        if fate == "leaves":
            self._api.delete("Pod", name, namespace)
        elif fate == "ends":
            self._api.patch("Pod", f"{name}/status", {"status": {"phase": "Succeeded"}}, namespace)

    def _probe(self, has_storage):
        namespace = self._one(*self._namespaces, self._namespaces[0])
        affinity = {
            "nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": self._several(self._node_term)}},
            "podAffinity": {_REQUIRED: self._several(self._affinity_term)},
            "podAntiAffinity": {_REQUIRED: self._several(self._pod_term)},
        }
        tolerations = [{"key": self._name, "operator": "Exists"}]
        spec = {
            "affinity": self._maybe(0.1 if has_storage else 0.22, affinity),
            "tolerations": tolerations + self._several(self._toleration) * self._chance(0.5),
            **self._maybe(0.1, {"nodeSelector": {"disk": self._one("ssd", "hdd")}}),
            **self._maybe(0.02, {"schedulingGates": [{"name": "example.com/hold"}]}),
        }
        if self._chance(0.1 if has_storage else 0.5):
            spec["topologySpreadConstraints"] = [self._spread(key) for key in self._some((self._host, self._zone))]
        if has_storage and self._chance(0.8):
            spec["volumes"] = self._mounts(namespace)
        elif has_storage:
            claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
            spec["volumes"] = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}]
        probe = self._pod("probe", namespace, 0.25, annotations={keys.GROUP_NAME: PROBE}, **spec)
        meta = self._api.create(probe)["metadata"]
        if has_storage and "ephemeral" in spec["volumes"][0]:
            owner = {"apiVersion": "v1", "kind": "Pod", "name": meta["name"], "uid": meta["uid"], "controller": True}
            self._claim(f"{meta['name']}-scratch", namespace, [owner | self._maybe(0.1, {"uid": "another"})])
