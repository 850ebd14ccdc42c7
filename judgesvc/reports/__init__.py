"""Validation runs for people to read: wording, SVG plots and a self-contained HTML page."""
