"""The scheduler's own core, run on the user's machine: what-if, snapshots and replays in virtual time."""
