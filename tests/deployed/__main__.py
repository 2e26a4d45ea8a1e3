"""Builds the images, then runs these tests in namespaces of their own. Where that cannot be done, they are skipped."""

import sys
from pathlib import Path

from manifests.render import helm
from tests.containers.namespaces import run_tests
from tests.deployed import images
from tests.deployed.cluster import obstacle, programs

if possible := not obstacle():
    # Inside, there is no network to install anything from.
    programs()
    helm("version")
    images.build_all()
sys.exit(run_tests(Path(__file__).parent, inside=possible))
