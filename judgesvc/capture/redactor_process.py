"""The child process that runs a Python redactor. Each message is one line of JSON.

In: its settings, then lists of texts. Out: `null` once the function is imported, or why it is
not; then, for each text, the redacted text or else `{"failure": reason}`, which ends the list.
"""

import asyncio
import faulthandler
import inspect
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from judgesvc.capture.importing import import_function
from judgesvc.capture.vocabulary import RedactorFailure
from judgesvc.core.errors import InvalidInput


def _redact(function: Callable[[str], Any], text: str, runner: asyncio.Runner) -> object:
    try:
        result = function(text)
        if inspect.iscoroutine(result):
            result = runner.run(result)
    except BaseException:
        return {"failure": RedactorFailure.RAISED}
    return result if isinstance(result, str) else {"failure": RedactorFailure.WRONG_TYPE}


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    # Whatever the redactor prints or logs could be the very text that it is there to remove.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)

    def reply(value: object) -> None:
        print(json.dumps(value), file=replies, flush=True)

    settings = json.loads(requests.readline())
    sys.path[:] = settings["sys_path"]
    try:
        function = import_function(settings["function"], settings["folders"])
    except InvalidInput as error:
        reply(str(error))
        return
    reply(None)
    with asyncio.Runner() as runner:
        for line in requests:
            for text in json.loads(line):
                # Ends a hung process even if the service was killed and cannot.
                faulthandler.dump_traceback_later(settings["timeout_s"] + 10, exit=True)
                result = _redact(function, text, runner)
                faulthandler.cancel_dump_traceback_later()
                reply(result)
                if not isinstance(result, str):
                    break


if __name__ == "__main__":
    main()
