"""Static hand poses and hand closure, from depth points or from joints."""
