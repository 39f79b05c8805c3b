"""Times gpu.optimize."""
