"""The WebSocket messages and the binary frame encoding."""
