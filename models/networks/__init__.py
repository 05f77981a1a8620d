"""PyTorch layers and networks. Each is `forward(frames..., state) -> (output, state)` over any number of frames."""
