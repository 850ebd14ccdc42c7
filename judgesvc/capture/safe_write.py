"""Replace a file so that a crash leaves either the old one or the new one."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from judgesvc.core.errors import InvalidInput


def write_whole(path: Path, text: str) -> None:
    """Write `text` as it is, through a symbolic link, keeping the file's permissions."""
    target = path.resolve()
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
            path.write_bytes(text.encode())
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            draft.unlink()
