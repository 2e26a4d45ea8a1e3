"""The command line, the processes that it starts, and the sandbox cluster."""
