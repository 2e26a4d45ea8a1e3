# The cluster of `make e2e-kind`. The tests add simulated nodes of their own.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: lahar
nodes:
  - role: control-plane
    image: kindest/node:v1.34.0
    kubeadmConfigPatches:
      # Simulated nodes send no heartbeats, and must not be taken for dead.
      - |
        kind: ClusterConfiguration
        controllerManager:
          extraArgs:
            controllers: "*,bootstrapsigner,tokencleaner,-node-lifecycle-controller"
      # Nothing would remove the taint that a new node gets until it is ready.
      - |
        kind: ClusterConfiguration
        apiServer:
          extraArgs:
            disable-admission-plugins: TaintNodesByCondition
