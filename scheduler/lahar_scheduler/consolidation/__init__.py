"""The action `consolidate`: moving running jobs, so that a gang gets free capacity that was scattered."""
