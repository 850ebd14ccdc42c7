"""The tables as queries see them, one module per capability. Revisions create them."""
