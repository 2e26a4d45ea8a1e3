"""The built-in configurations, which are chosen by name. `lahar profile NAME` prints one as it stands here."""

from lahar_api.profiles import ProfileName

GPU_CLUSTER = """\
# The profile gpu-cluster. Queues borrow idle capacity and take their own back, and gangs are evicted whole.
# Jobs that are marked as movable are moved when a gang waits only because the free GPUs are scattered.
actions: enqueue, allocate, backfill, consolidate, gangreclaim, gangpreempt
tiers:
  - plugins:
      - name: priority
      - name: gang
        # A gang that has lost pods, and cannot replace them in this time, gives up the others.
        arguments: {gang.release-after: 5m}
      - name: conformance
      - name: pdb
      - name: cdp
  - plugins:
      - name: overcommit
      # In a queue, the person who holds least goes first, and the queue's limits for each person hold.
      - name: users
      - {name: drf, enablePreemptable: false}
      - name: predicates
        # Devices for ResourceClaims, where the cluster serves them. This is also the default.
        arguments: {predicate.DynamicResourceAllocationEnable: true}
      - name: capacity
        enableHierarchy: true
        arguments:
          # Queues that state no deserved amount share what the others leave, by weight.
          deservedByWeight: true
          # A queue that holds more than it deserves cannot keep the excess by marking its jobs.
          protectOnlyDeserved: true
      - name: deviceshare
        # Parts of cards, on the nodes that run Volcano's vGPU device plugin. One card is filled before the next.
        arguments: {deviceshare.VGPUEnable: true, deviceshare.SchedulePolicy: binpack}
      - name: reservation
      - name: network-topology-aware
      - name: nodeorder
        # Too light to undo the packing below, but it still spreads the pods that ask for nothing.
        arguments: {leastrequested.weight: 0.1, balancedresource.weight: 0}
      - name: resource-strategy-fit
        arguments:
          # Fill one node before the next, so that whole nodes stay free.
          resourceStrategyFitWeight: 1
          resources:
            nvidia.com/*: {type: MostAllocated, weight: 8}
            amd.com/*: {type: MostAllocated, weight: 8}
            deviceclass/*: {type: MostAllocated, weight: 8}
            cpu: {type: MostAllocated, weight: 1}
            memory: {type: MostAllocated, weight: 1}
          # A pod that needs no GPU goes to a GPU node only if no other node has room.
          sra: {enable: true, resources: "nvidia.com/gpu, amd.com/gpu, volcano.sh/vgpu-number", weight: 7.5}
"""

PROFILES: dict[str, str] = {ProfileName.GPU_CLUSTER: GPU_CLUSTER}
