"""`binpack`: prefers the nodes that a pod would fill most, in the resources that it asks for."""

from lahar_scheduler.configuration_file import PluginEntry
from lahar_scheduler.framework.plugin import Plugin
from lahar_scheduler.framework.points import FullnessWeights, Packing, Scores
from lahar_scheduler.placement.fullness import packing_weights, read_packing
from lahar_scheduler.state.signatures import Signature


class Binpack(Plugin[Packing], Scores):
    name = "binpack"

    @classmethod
    def read(cls, entry: PluginEntry) -> Packing:
        return read_packing(entry.arguments, "binpack.weight", "binpack")

    def fullness(self, signature: Signature) -> FullnessWeights:
        return FullnessWeights(packing_weights(self.settings, signature.requests))
