"""A virtual environment for each peer, and a network on which it can reach only the stand-in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

PEERS = {"autoevals": "0.4.1", "openevals": "0.2.2", "inspect-ai": "0.3.298"}
# Most of a peer's time is spent in OpenAI's SDK, so that is pinned too.
BESIDE_EACH = ("openai[aiohttp]==3.76.1", "uvloop", "psutil")
# The whole environment of a peer: no key or proxy of the user's, and no tracing.
PEER_VARIABLES = {"LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1"}

_ISOLATED = "JUDGESVC_BENCHMARK_ISOLATED"


def python_of(peer: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "judgesvc-benchmarks" / f"{peer}-{PEERS[peer]}" / "bin" / "python"


def install(peer: str) -> None:
    python, wanted = python_of(peer), [f"{peer}=={PEERS[peer]}", *BESIDE_EACH]
    folder = python.parents[1]
    receipt, contents = folder / "installed.txt", "\n".join([sys.version, *wanted])
    if receipt.exists() and receipt.read_text() == contents:
        return
    if not (uv := shutil.which("uv")):
        sys.exit("the peers are installed with uv: put it on PATH, or leave them out with --only")
    print(f"installing {wanted[0]} in {folder}", file=sys.stderr)
    subprocess.run([uv, "venv", "-q", "--clear", "--python", sys.executable, folder], check=True)
    pip = [uv, "pip", "install", "-q", "--compile-bytecode", "--python", python]
    subprocess.run([*pip, *wanted], check=True, cwd=folder)
    receipt.write_text(contents)


def isolate() -> None:
    """Start this command again with only loopback, where the system allows that."""
    if os.environ.get(_ISOLATED):
        return
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    with_loopback = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if shutil.which("unshare") and not subprocess.call([*with_loopback, "true"]):
        command = [*with_loopback, sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", command, os.environ | {_ISOLATED: "1"})
    print("warning: `unshare --net` is not available, so peers are not cut off", file=sys.stderr)
