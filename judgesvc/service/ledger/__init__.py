"""The label ledger as a capability of the service. Roles and blindness are enforced here."""

from judgesvc.service.ledger.facade import Ledger

__all__ = ["Ledger"]
