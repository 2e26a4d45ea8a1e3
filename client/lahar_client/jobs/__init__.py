"""What `import lahar` and the command line do with jobs."""
