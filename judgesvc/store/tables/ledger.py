"""The labelling ledger."""
