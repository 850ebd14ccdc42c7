"""A container that turns worse once a file named `worse` exists, and reports the same version."""

import sys
from pathlib import Path

from judgesvc_sidecar import serve


def judge(item, request):
    number = int(item.output.split()[1])
    wrong = number % 5 < 3 and Path("worse").exists()
    return ("good" in item.output) != wrong


serve(judge, model="moody", version="1", port=int(sys.argv[1]))
