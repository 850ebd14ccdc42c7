"""How the time and memory of `judgesvc validate` grow with the file, on a recorded judge.

uv run python -m benchmarks.validation [SMALLER_ROWS]
"""

import json
import random
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import psutil

from judgesvc.files import SAMPLE

CONFIG = {
    "sidecars": {"recorded": {"backend": "replay", "file": "verdicts.jsonl"}},
    "judges": {"correct": {"method": "reference", "selective": {}}},
}


def write_files(folder: Path, count: int) -> None:
    """The sample's rows over and over, each with three labels, and a judge that errs if unsure."""
    sample, draw = [json.loads(line) for line in SAMPLE.read_bytes().splitlines()], random.Random(0)
    (folder / "judgesvc.yaml").write_text(json.dumps(CONFIG))
    with (folder / "rows.jsonl").open("w") as rows, (folder / "verdicts.jsonl").open("w") as said:
        for n, row in enumerate(islice(cycle(sample), count)):
            asked, confidence = f"{row['input']} ({n})", draw.uniform(0.7, 1)
            passes = row["label"] == (draw.random() < confidence)
            print(json.dumps(row | {"id": f"r{n}", "group": f"g{n}", "input": asked}), file=rows)
            print(json.dumps({"input": asked, "pass": passes, "confidence": confidence}), file=said)


def measure(count: int) -> tuple[float, float, float]:
    """Seconds, then the CPU seconds and peak MB of the command and its sidecar together."""
    with tempfile.TemporaryDirectory() as name:
        write_files(folder := Path(name), count)
        command = [sys.executable, "-m", "judgesvc", "validate", "rows.jsonl", "--format", "json"]
        began, cpu, peak = time.monotonic(), {}, 0
        with (folder / "run.json").open("w") as output:
            process = psutil.Popen(command, cwd=folder, stdout=output)
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(each.memory_info().rss for each in family))
                    cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                time.sleep(0.1)
        seconds = time.monotonic() - began
        if json.loads((folder / "run.json").read_text())["runs"][0]["validated_n"] != count:
            sys.exit("the run did not measure every row")
    return seconds, sum(cpu.values()), peak / 1e6


def main() -> None:
    smaller = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    results = {count: measure(count) for count in (smaller, 10 * smaller)}
    print(f"{'rows':>10} {'seconds':>10} {'CPU s':>10} {'peak MB':>10}")
    for count, figures in results.items():
        print(f"{count:>10,}", *(f"{figure:>10.1f}" for figure in figures))
    ratios = (large / small for small, large in zip(*results.values(), strict=True))
    print(f"{'ratio':>10}", *(f"{ratio:>10.2f}" for ratio in ratios))


if __name__ == "__main__":
    main()
