"""A throwaway cluster on loopback: a real control plane, Lahar, and simulated nodes."""
