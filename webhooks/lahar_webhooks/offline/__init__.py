"""Admission with no cluster, for `lahar lint`, `plan` and `submit`. The webhooks' server does not use it."""
