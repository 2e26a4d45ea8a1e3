from lahar.plugins import Filter, Node, Pod


class HealthyLinks(Filter):
    """Keeps pods that use several GPUs off nodes with a degraded link."""

    refusal = "had a degraded link"

    def allows(self, pod: Pod, node: Node) -> bool:
        return pod.requests.get("nvidia.com/gpu", 0) < 2 or node.labels.get("example.com/link") != "degraded"
