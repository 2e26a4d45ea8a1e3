#!/bin/sh
# Build the image, install it in a new kind cluster, and run the end-to-end tests there. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."

for program in docker kind kubectl; do
    command -v "$program" >/dev/null || { echo "e2e-kind needs $program on PATH" >&2; exit 1; }
done

image=$(sed -n 's/^ *image: "\(.*\)"$/\1/p' manifests/install.yaml | head -n 1)
docker build --tag "$image" .

folder=$(mktemp -d)
export KUBECONFIG="$folder/kubeconfig"
kind create cluster --config kind-config.yaml
# Set only now, so that a cluster of this name that was there before is not deleted.
trap 'kind delete cluster --name lahar; rm -r "$folder"' EXIT
trap 'exit 130' INT TERM

kind load docker-image --name lahar "$image"
kubectl wait nodes --all --for=condition=Ready --timeout=180s
kubectl --namespace=kube-system rollout status deployment/coredns --timeout=180s
# They would put pods on the simulated nodes, and take room there.
for name in kindnet kube-proxy; do
    kubectl --namespace=kube-system patch daemonset "$name" \
        --patch='{"spec":{"template":{"spec":{"nodeSelector":{"kubernetes.io/hostname":"lahar-control-plane"}}}}}'
    kubectl --namespace=kube-system rollout status "daemonset/$name" --timeout=180s
done

kubectl apply --filename=manifests/install.yaml
for part in webhooks operator; do
    kubectl --namespace=lahar-system rollout status "deployment/lahar-$part" --timeout=180s
done
kubectl wait queue/default --for=create --timeout=60s
kubectl wait queue/default --for=jsonpath='{.status.state}'=Open --timeout=60s
# The tests expect only their own nodes to have room.
kubectl cordon lahar-control-plane

LAHAR_E2E_KUBECONFIG="$KUBECONFIG" .venv/bin/pytest -q tests/e2e "$@" || {
    kubectl --namespace=lahar-system logs --selector=app.kubernetes.io/name=lahar --prefix --tail=200
    exit 1
}
