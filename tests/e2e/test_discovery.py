from tests.e2e.support.objects import node
from tests.e2e.support.waiting import eventually

CONF = """\
networkTopologyDiscovery:
- source: label
  enabled: true
  config:
    networkTopologyTypes:
      fabric: [{nodeLabel: spine}, {nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]
"""


def test_hyper_nodes_follow_the_labels_and_the_file(cluster, tmp_path):
    def sizes():
        return {
            each["metadata"]["labels"][each["spec"]["tierName"]]: each.get("status", {}).get("nodeCount")
            for each in cluster.items("HyperNode")
        }

    file = tmp_path / "discovery.yaml"
    file.write_text(CONF)
    cluster.restart_lahar(f"--discovery-conf={file}")
    cluster.create(*(node(f"n{number}", labels={"rack": f"r{number // 2}", "spine": "s"}) for number in range(3)))
    eventually(sizes, "the tree", equals={"r0": 2, "r1": 1, "s": 3})

    file.write_text("networkTopologyDiscovery: [")
    eventually(lambda: str(file) in cluster.log(), "the bad file is reported")
    cluster.patch("Node", "n2", {"metadata": {"labels": {"rack": "r0"}}})
    eventually(sizes, "the last good file holds", equals={"r0": 3, "s": 3})

    file.write_text(CONF.replace("{nodeLabel: spine}, ", "") + "- {source: ufm, enabled: true}")
    eventually(sizes, "the spine tier goes", equals={"r0": 3})
    assert "'ufm' is not supported" in cluster.log()
