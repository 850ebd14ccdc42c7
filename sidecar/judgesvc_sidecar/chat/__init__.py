"""What the backends that ask a chat model share: framing, calling and reading."""
