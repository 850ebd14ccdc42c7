"""`judgesvc validate`: measure judges against people's labels."""

from judgesvc.cli.validate.command import app

__all__ = ["app"]
