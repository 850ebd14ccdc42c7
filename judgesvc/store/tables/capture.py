"""Retained production rows."""
