"""Plots that only the console draws."""
