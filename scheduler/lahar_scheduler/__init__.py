"""Placement, shares, eviction and explanations, as a deterministic state machine. No I/O."""
