"""The double-blind label ledger: one frozen item in, one canonical label out, with its reasons."""
