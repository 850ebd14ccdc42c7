"""The HTTP door: metrics, and the console."""
