"""`deviceshare`: parts of single cards, for the nodes that run Volcano's vGPU device plugin."""
