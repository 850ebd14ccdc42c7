"""Drift monitors and anchor sets."""
