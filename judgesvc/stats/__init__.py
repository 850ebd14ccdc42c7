"""Statistics as pure functions, one topic a module. docs/statistics.md gives the methods.

scipy is imported inside the functions that need it, so that the service starts without it.
"""
