"""Builds the parts from the config, and runs the use cases and background jobs."""
