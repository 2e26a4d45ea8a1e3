"""The job controller. Only `controller` keeps anything between runs; the rest is pure."""
