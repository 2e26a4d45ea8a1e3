"""What is written about gangs, pods, queues and HyperNodes. It reads the state, and changes none of it."""
