"""The local judge's agreement with people, speed and memory, through `judgesvc grade`.

    uv run python -m benchmarks.local_model [FILE] [--map output=answer ...]

FILE is JSON Lines with `input`, `output`, `references` and `label`; the default is the sample.
"""

import argparse
import contextlib
import hashlib
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import cache
from pathlib import Path

import psutil
from sklearn.metrics import cohen_kappa_score

SAMPLE = Path(__file__).resolve().parents[1] / "judgesvc/samples/qa.jsonl"
FIELDS = ("input", "output", "references", "label")


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("file", type=Path, nargs="?", default=SAMPLE)
    parser.add_argument("--map", action="append", default=[], metavar="FIELD=COLUMN")
    return parser


def read_rows(path, mapping=()):
    columns = {field: field for field in FIELDS} | dict(pair.split("=") for pair in mapping)
    with path.open(encoding="utf-8-sig") as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
    return [{field: row[columns[field]] for field in FIELDS} for row in rows]


@cache
def sample_questions():
    return {row["input"] for row in read_rows(SAMPLE)}


def is_fitted(row):
    """The weights are fitted on questions with an even SHA-256 that are not in the sample."""
    even = hashlib.sha256(row["input"].encode()).digest()[-1] % 2 == 0
    return even and row["input"] not in sample_questions()


def report_agreement(rows, passes):
    """`passes` holds True, False, or None for a row that was not decided."""
    parts = {
        "all": lambda row: True,
        "fitted": is_fitted,
        "not fitted": lambda row: not is_fitted(row),
        "the sample": lambda row: row["input"] in sample_questions(),
    }
    for name, belongs in parts.items():
        pairs = [(row["label"], p) for row, p in zip(rows, passes, strict=True) if belongs(row)]
        if decided := [pair for pair in pairs if pair[1] is not None]:
            kappa = cohen_kappa_score(*zip(*decided, strict=True))
            share = len(decided) / len(pairs)
            print(f"{name:<11}{len(pairs):>6} rows  decided {share:.1%}  kappa {kappa:.3f}")


def grade(rows, folder):
    """Results, wall seconds, CPU seconds, and the peak memory of all processes together."""
    source, results = folder / "rows.jsonl", folder / "results.jsonl"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = [Path(sys.executable).with_name("judgesvc"), "grade", source]
    command += ["--judge", "correctness", "--format", "jsonl"]
    peak, cpu, start = 0, {}, time.perf_counter()
    with results.open("wb") as output:
        process = psutil.Popen(command, stdout=output, cwd=folder)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            time.sleep(0.2)
    seconds = time.perf_counter() - start
    if process.returncode not in (0, 3):
        raise subprocess.CalledProcessError(process.returncode, command)
    with results.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines], seconds, sum(cpu.values()), peak


def main():
    options = arguments(__doc__).parse_args()
    rows = read_rows(options.file, options.map)
    with tempfile.TemporaryDirectory() as folder:
        results, seconds, cpu, peak = grade(rows, Path(folder))
    report_agreement(rows, [result.get("pass") for result in results])
    print(dict(Counter(result.get("reason", "decided") for result in results)))
    print(f"{len(rows) / seconds:.1f} rows/s with start-up, on {cpu / seconds:.2f} cores")
    print(f"{len(rows) / cpu:.1f} rows per CPU second, peak memory {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
