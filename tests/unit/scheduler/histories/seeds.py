"""Which histories are played. LAHAR_SEED is the first seed, and LAHAR_HISTORIES says how many."""

import os


def seeds(usually):
    first = int(os.environ.get("LAHAR_SEED", "0"))
    return range(first, first + int(os.environ.get("LAHAR_HISTORIES", usually)))
