"""Small random clusters with devices, and pods with claims to try on them.

They stand side by side as those of `generator` do. Each has its own driver, classes and namespace.

They avoid these faults of kube-scheduler 1.34. Each names its function in k8s.io/dynamic-resource-allocation, and
a version that has mended it. Lahar's own answers are in tests/unit/scheduler/dynamic_resources.

1. For the nth device of a request, `allocateDevice` checks the capacity of the nth device of the slice (v0.35).
   So slices begin with large devices that no class selects. As "all" gets no other check once earlier requests have
   taken their shares, it is not asked of shareable devices after another request.
2. `allocateDevice` keeps the counters of a device that a taint or a constraint then rules out, and counts those of a
   shareable device wrongly (v0.38). So partitions are not shareable, and neither taints nor constraints concern them.
3. `matchesAttribute` compares addresses, so only a device itself is not distinct from it (v0.35). The constraint also
   forgets all but a request's last device (v0.38). So `distinctAttribute` names a serial number, and a request
   under it takes a single share.
4. `allocateOne` goes on with the first entry of `firstAvailable` after one device of a later entry for "all" (v0.36).
5. `applyPatches` taints every device for a rule that has no selector (v0.38).

Also, by design, it gives up on all nodes if "all" the devices of one break a constraint. So none is put on "all".
"""

import random
import uuid

from tests.e2e.differential.generator import PROBE
from tests.e2e.support import devices
from tests.e2e.support.objects import node, pod

_MODELS = ("h100", "h100", "a100")
_PADDING = [devices.device(f"pad-{number}", "none", capacity={"memory": {"value": "1Ti"}}) for number in range(8)]
_POLICIES = (
    None,
    {"default": "20Gi", "validValues": ["20Gi", "40Gi"]},
    {"default": "16Gi", "validRange": {"min": "16Gi", "step": "16Gi", "max": "48Gi"}},
)


class RandomDevices:
    def __init__(self, api, seed, probes):
        self._api, self._random, self._probes = api, random.Random(seed), probes
        self._name = name = f"d{seed}"
        self._driver, self._rack = f"{name}.example.com", f"{name}/rack"
        self._nodes = [f"{name}-n{number}" for number in range(self._random.randint(3, 5))]
        self._pools = []  # Each with its devices, and the nodes that an allocation from it has.
        self._allocated = []
        self._made = 0
        self._is_whole = f'!has(device.attributes["{self._driver}"].partition)'
        self._counts, self._shares = seed % 4 == 2, seed % 4 == 3

    def create(self):
        name, ours = self._name, f'device.driver == "{self._driver}" && !({devices.model_is("none", self._driver)})'
        labels = {"resource.kubernetes.io/admin-access": "true"}
        self._api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        self._api.create(devices.device_class(f"{name}-any", ours))
        self._api.create(devices.device_class(f"{name}-h100", f"{ours} && {devices.model_is('h100', self._driver)}"))
        for each in self._nodes:
            taints = [{"key": name, "effect": "NoSchedule"}]
            self._api.create(node(each, labels={self._rack: self._one("a", "b")}, taints=taints))
            if self._chance(0.9):
                self._pool(
                    each, self._random.randint(1, 5), _selector("matchFields", "metadata.name", each), nodeName=each
                )
        if self._chance(0.5):
            rack = _selector("matchExpressions", self._rack, "a")
            self._pool("rack", 2, rack, nodeSelector=rack)
        if self._chance(0.2):
            self._pool("everywhere", 1, None, allNodes=True)
        for pool in self._pools:
            self._allocate_some(*pool)
        for _ in range(self._one(0, 1, 1, 2)):
            self._taint_rule()
        for _ in range(self._probes):
            self._probe()

    def _chance(self, probability):
        return self._random.random() < probability

    def _one(self, *options):
        return self._random.choice(options)

    def _fresh(self, prefix):
        self._made += 1
        return f"{self._name}-{prefix}{self._made}"

    # Devices

    def _pool(self, pool, size, reach, **where):
        listed = [self._device(f"gpu-{number}", self._counts and self._chance(0.7)) for number in range(size)]
        counters = {"sharedCounters": [{"name": "card", "counters": {"cores": {"value": "4"}}}]} if self._counts else {}
        own = {"driver": self._driver, **where}
        self._api.create(
            devices.resource_slice(pool, *_PADDING, *listed, name=self._fresh("slice"), generation=2, **own, **counters)
        )
        if self._chance(0.2):
            outdated = (self._device(f"old-{number}", False) for number in range(4))
            self._api.create(devices.resource_slice(pool, *outdated, name=self._fresh("slice"), **own))
        self._pools.append((pool, listed, reach))

    def _device(self, name, counted):
        attributes = {"firmware": {"version": self._one("1.2.0", "1.10.0", "1.10.0-rc.1")}}
        attributes |= {"numa": self._one(0, 1)} if self._chance(0.9) else {}
        attributes |= {"serial": self._fresh("serial")} if self._chance(0.9) else {}
        memory, fields = {"value": self._one("40Gi", "80Gi")}, {}
        if counted:
            attributes["partition"] = True
            fields["consumesCounters"] = [
                {"counterSet": "card", "counters": {"cores": {"value": self._one("1", "2", "4")}}}
            ]
        elif self._shares and self._chance(0.8):
            policy = self._one(*_POLICIES)
            memory, fields = (
                {"value": "80Gi"} | ({"requestPolicy": policy} if policy else {}),
                {"allowMultipleAllocations": True},
            )
        if not counted and self._chance(0.15):
            fields["taints"] = [
                {"key": "worn", "value": self._one("x", "y"), "effect": self._one("NoSchedule", "NoExecute")}
            ]
        return devices.device(name, self._one(*_MODELS), attributes, capacity={"memory": memory}, **fields)

    def _taint_rule(self):
        """Without a driver, kube-scheduler would try it on the slices of all clusters, which takes minutes."""
        wanted = {"driver": self._driver}
        if self._chance(0.5):
            wanted["deviceClassName"] = f"{self._name}-{self._one('any', 'h100', 'h100', 'absent')}"
        wanted |= {"pool": self._one(*self._nodes, "rack")} if self._chance(0.5) else {}
        wanted |= {"device": self._one("gpu-0", "gpu-1")} if self._chance(0.5) else {}
        failing = f'device.attributes["{self._driver}"].numa == 0'  # Some devices lack the attribute.
        selectors = [self._one(self._selector(), failing)] if len(wanted) == 1 or self._chance(0.3) else []
        wanted["selectors"] = devices.cel(*selectors, *[self._is_whole] * self._counts)
        effect, value = self._one("NoSchedule", "NoExecute"), self._one("x", "y")
        self._api.create(devices.taint_rule(self._fresh("rule"), wanted, effect, value=value))

    def _allocate_some(self, pool, listed, reach):
        if not self._chance(0.6):
            return
        device, name = self._one(*listed), self._fresh("held")
        result = {"request": "gpu", "driver": self._driver, "pool": pool, "device": device["name"]}
        admin = {"adminAccess": True} if self._chance(0.15) else {}
        if device.get("allowMultipleAllocations") and not admin:
            share = str(uuid.UUID(int=self._random.getrandbits(128), version=4))
            result |= {"shareID": share, "consumedCapacity": {"memory": "48Gi"}}
        stored = self._claim(devices.claim(name, devices.exactly(of=f"{self._name}-any", **admin)))
        allocation = {"devices": {"results": [result | admin]}} | ({"nodeSelector": reach} if reach else {})
        path = self._api.path("ResourceClaim", f"{name}/status", self._name)
        self._api.call("PUT", path, stored | {"status": {"allocation": allocation}})
        self._allocated.append(name)

    # Claims

    def _claim(self, document):
        return self._api.create(document | {"metadata": document["metadata"] | {"namespace": self._name}})

    def _selector(self):
        own, memory = f'device.attributes["{self._driver}"]', f'device.capacity["{self._driver}"].memory'
        return self._one(
            f'{own}.model == "a100"',
            f"has({own}.numa) && {own}.numa == 0",
            f"{own}.?numa.orValue(1) > 0",
            f'{memory}.compareTo(quantity("50Gi")) > 0',
            f'cel.bind(v, {own}.firmware, v.isGreaterThan(semver("1.9.0")) && v != semver("1.10.0"))',
            f'!has(device.attributes["other.example.com"].model) && {own}.exists(key, key == "numa")',
        )

    def _option(self, name, constraint, *, may_be_all, may_be_admin=False):
        fields = {}
        if self._chance(0.25):
            toleration = self._one(
                {"operator": "Exists"}, {"value": "x"}, {"operator": "Exists", "effect": "NoExecute"}
            )
            fields["tolerations"] = [{"key": "worn"} | toleration]
        if self._chance(0.8 if self._shares else 0.1):
            fields["capacity"] = {"requests": {"memory": self._one("10Gi", "33Gi", "50Gi")}}
        if may_be_admin and self._chance(0.1):
            fields["adminAccess"] = True
        selectors = [self._selector()] if self._chance(0.35) else []
        selectors += [self._is_whole] if constraint and self._counts else []
        of = f"{self._name}-{self._one('any', 'any', 'h100')}"
        count = self._one(1, 1, 1, 2, 2, 3, "All" if may_be_all and not constraint else 1)
        single = self._shares and "distinctAttribute" in constraint
        return devices.exactly(1 if single else count, *selectors, name=name, of=of, **fields)

    def _request(self, name, constraint, *, is_first):
        """The constraint is the claim's, whichever requests it names."""
        constraint = constraint if name in constraint.get("requests", [name]) else {}
        may_be_all = is_first or not self._shares
        if self._chance(0.25):
            options = (
                self._option("a", constraint, may_be_all=may_be_all),
                self._option("b", constraint, may_be_all=False),
            )
            return devices.first_available(*options, name=name)
        return self._option(name, constraint, may_be_all=may_be_all, may_be_admin=True)

    def _new_claim(self, *, is_first):
        name, size, constraint = self._fresh("claim"), self._one(1, 1, 2), {}
        if self._chance(0.4):
            constraint = {"matchAttribute": f"{self._driver}/numa"}
            if self._chance(0.6 if self._shares else 0.2):
                size, constraint = self._one(2, 3), {"distinctAttribute": f"{self._driver}/serial"}
            constraint |= {"requests": ["r0", "r2"][: (size + 1) // 2]} if self._chance(0.3) else {}
        requests = [self._request(f"r{number}", constraint, is_first=is_first and not number) for number in range(size)]
        self._claim(devices.claim(name, *requests, constraints=[constraint] if constraint else []))
        return name

    def _probe(self):
        claims = [self._new_claim(is_first=not number) for number in range(self._one(1, 1, 1, 2))]
        claims += [self._one(*self._allocated)] if self._allocated and self._chance(0.15) else []
        spec = {"schedulerName": "default-scheduler", "tolerations": [{"key": self._name, "operator": "Exists"}]}
        self._api.create(
            pod(self._fresh("probe"), group=PROBE, namespace=self._name, **spec, **devices.sharing(*claims))
        )


def _selector(match, key, value):
    return {"nodeSelectorTerms": [{match: [{"key": key, "operator": "In", "values": [value]}]}]}
