"""What keeps a promotion true afterwards: drift, anchors, corrected pass rates and tuning."""

from judgesvc.service.watch.facade import Watch

__all__ = ["Watch"]
