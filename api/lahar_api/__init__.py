"""The objects that Lahar reads and writes, as typed models. No I/O."""
