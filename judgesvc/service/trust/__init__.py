"""Labels, validation and the registry, as one capability of the service."""

from judgesvc.service.trust.facade import Trust

__all__ = ["Trust"]
