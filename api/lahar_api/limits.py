"""Stated limits. Admission refuses what passes one; an object stored past one is set aside."""

MAX_REPLICAS = 50_000  # For each job, over all its tasks.
MAX_TASKS = 1_000
MAX_STEPS = 500  # For each JobFlow. Its status has a record of each, and must fit in one object.
MAX_QUEUE_DEPTH = 5  # A child of `root` has depth 1.
MAX_LABEL_LENGTH = 63  # Kubernetes' limit for a label's value and a DNS label.
MAX_REVIEW_BYTES = 16 * 2**20  # An object and its old version, each of up to 3 MiB, with room for escapes.
MAX_YAML_DEPTH = 100
MAX_ALIASED_VALUES = 500_000  # What the aliases of a YAML file may stand for, however short the file is.
