"""The queue controller: root and default, open and closed, and the counters."""
