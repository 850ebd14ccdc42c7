"""Generate judgesvc/v1 from protos/. Give file names to generate only those."""

import os
import sys
from importlib.resources import files
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parents[1]


def main(names: list[str]) -> int:
    folder = ROOT / "protos/judgesvc/v1"
    sources = [folder / name for name in names] or sorted(folder.glob("*.proto"))
    # protoc finds the mypy plug-ins on PATH.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    outputs = [f"--{kind}_out={ROOT}" for kind in ("python", "grpc_python")]
    stubs = [f"--{kind}_out=quiet:{ROOT}" for kind in ("mypy", "mypy_grpc")]
    includes = [f"-I{ROOT / 'protos'}", f"-I{files('grpc_tools') / '_proto'}"]
    return int(protoc.main(["protoc", *includes, *outputs, *stubs, *map(str, sources)]))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
