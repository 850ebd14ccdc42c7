"""An LLM judge that says how well it agrees with people."""
