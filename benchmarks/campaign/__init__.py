"""The fault campaign: break each part of a replicated service under load, and check the damage."""
