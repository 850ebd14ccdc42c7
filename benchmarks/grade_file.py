"""How the time and memory of `judgesvc grade` grow with the file.

uv run python -m benchmarks.grade_file [SMALLER_ROWS]
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import psutil

from judgesvc.files import SAMPLE

MOST_TIMES_AS_LONG = 11
MOST_TIMES_THE_MEMORY = 1.2
CONFIG = {
    "sidecars": {"words": {"backend": "lexical"}},
    "judges": {"correct": {"method": "reference", "sidecar": "words"}},
}


def measure(count: int) -> tuple[float, float, float]:
    """Seconds, then the CPU seconds and peak MB of the command with its embedded service."""
    sample = [json.loads(line) for line in SAMPLE.read_bytes().splitlines()]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "judgesvc.yaml").write_text(json.dumps(CONFIG))
        with Path(folder, "rows.jsonl").open("w") as file:
            for number, row in enumerate(islice(cycle(sample), count)):
                print(json.dumps(row | {"id": f"r{number}"}), file=file)
        command = [sys.executable, "-m", "judgesvc", "grade", "rows.jsonl", "--out", "out.jsonl"]
        began, cpu, peak = time.monotonic(), 0.0, 0
        process = subprocess.Popen(command, cwd=folder)
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                cpu, peak = sum(watched.cpu_times()[:2]), max(peak, watched.memory_info().rss)
            time.sleep(0.1)
        seconds = time.monotonic() - began
        with Path(folder, "out.jsonl").open("rb") as file:
            if process.returncode or sum(1 for _ in file) != count:
                sys.exit("the run did not grade every row")
    return seconds, cpu, peak / 1e6


def main() -> None:
    smaller = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    results = {count: measure(count) for count in (smaller, 10 * smaller)}
    print(f"{'rows':>10} {'seconds':>10} {'CPU s':>10} {'peak MB':>10}")
    for count, figures in results.items():
        print(f"{count:>10,}", *(f"{figure:>10.1f}" for figure in figures))
    ratios = [large / small for small, large in zip(*results.values(), strict=True)]
    print(f"{'ratio':>10}", *(f"{ratio:>10.2f}" for ratio in ratios))
    print(f"{'bar':>10} {MOST_TIMES_AS_LONG:>10} {'':>10} {MOST_TIMES_THE_MEMORY:>10}")
    sys.exit(ratios[0] > MOST_TIMES_AS_LONG or ratios[2] > MOST_TIMES_THE_MEMORY)


if __name__ == "__main__":
    main()
