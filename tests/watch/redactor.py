def without_good(text):
    """A redactor that changes verdicts."""
    return text.replace("good", "[gone]")
