"""The HTTP and WebSocket routes. Only this package imports FastAPI."""
