"""The scheduling queue: which gang is tried next. Volcano's queues of tenants are in `state` and `shares`."""
