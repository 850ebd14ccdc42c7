"""Redactors that behave, and that misbehave on cue. A test copies this file beside its config."""

import os
import re
import sys
import time
from pathlib import Path

MARKER = "zq-marker-9x"


def remove(text):
    print(text)
    print(text, file=sys.stderr)
    return text.replace(MARKER, "[gone]")


async def remove_later(text):
    return remove(text)


def explode(text):
    raise ValueError(f"cannot redact {text} {MARKER}")


def on_cue(text):
    if text == "hang":
        time.sleep(3600)
    if text == "spin":  # Never lets go of the GIL.
        re.fullmatch("(a+)+", "a" * 100 + "b")
    if text == "die":
        os._exit(1)
    if text == "wait":
        Path(__file__).with_name("waiting").write_text(str(os.getpid()))
        while not Path(__file__).with_name("go").exists():
            time.sleep(0.01)
    if text == "exit":
        sys.exit(text)
    return {"none": None, "bytes": b"x", "surrogate": "\ud800"}.get(text, text.upper())
