"""Write the CRDs in this folder from the models: `python crds/generate.py`."""

from pathlib import Path

import yaml

from lahar_api.crds import definitions

HEADER = "# Generated from api/lahar_api by crds/generate.py. Change the models, not this file.\n"

for definition in definitions():
    path = Path(__file__).with_name(f"{definition['metadata']['name']}.yaml")
    path.write_text(HEADER + yaml.safe_dump(definition, sort_keys=False, width=120))
