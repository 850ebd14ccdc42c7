"""Vocabularies, verdicts and the grading methods. Nothing here does I/O."""
