"""A redactor for this example's traffic. It knows email addresses, and nothing else."""

import re

EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+")


def scrub(text: str) -> str:
    return EMAIL.sub("<EMAIL>", text)
