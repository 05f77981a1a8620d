"""Export of trained networks, and the runtimes that need PyTorch."""
