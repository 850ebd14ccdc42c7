"""What a cascade keeps of GPT-4's agreement with people, for each share of its calls.

    uv run python -m benchmarks.cascade FILE [--local CACHE] [--plot docs/images/cascade.svg]

FILE is JSON Lines with `question_id`, `question`, `answer`, `references`, `human`, and recorded
verdicts under `judges`. Each row is routed by a threshold that other questions chose.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.local_model import grade, is_fitted
from judgesvc.stats.cascade import budget_threshold
from judgesvc.stats.kappa import cohen_kappa, confusion_table
from judgesvc.stats.selective import row_hash

FOLDS = 5
SHARES = [step / 20 for step in range(21)]
COLOURS = ("#0969da", "#bc4c00")


class Row(NamedTuple):
    """`cheap` and `large` are verdicts, or None for an abstention."""

    question: str
    human: bool
    cheap: bool | None
    confidence: float | None
    large: bool | None


class Point(NamedTuple):
    share: float
    escalated: float
    kappa: float


def _row(record, cheap, confidence):
    large = record["judges"]["gpt-4"]["verdict"]
    return Row(str(record["question_id"]), record["human"], cheap, confidence, large)


def bem_rows(records):
    said = [(record, record["judges"]["bem"]) for record in records]
    return [_row(record, bem["verdict"], max(bem["p"], 1 - bem["p"])) for record, bem in said]


def local_rows(records, cache):
    """Only the questions that had no part in fitting the embedded model's weights."""
    records = [record for record in records if not is_fitted({"input": record["question"]})]
    if cache.exists():
        results = json.loads(cache.read_text())
    else:
        items = [
            {"input": each["question"], "output": each["answer"], "references": each["references"]}
            for each in records
        ]
        with tempfile.TemporaryDirectory() as folder:
            results = grade(items, Path(folder))[0]
        cache.write_text(json.dumps(results))
    return [
        _row(record, result.get("pass"), result["disclosure"]["abstain_feature"])
        if "pass" in result
        else _row(record, None, None)
        for record, result in zip(records, results, strict=True)
    ]


def kappa(pairs):
    decided = [pair for pair in pairs if pair[1] is not None]
    return float(cohen_kappa(confusion_table(decided, (True, False))).value)


def large_kappa(rows):
    return kappa((row.human, row.large) for row in rows)


def cross_validated(rows, share):
    folds = [int(row_hash(row.question, ""), 16) % FOLDS for row in rows]
    thresholds = [
        budget_threshold(
            [row.confidence for row, its in zip(rows, folds, strict=True) if its != fold], share
        ).threshold
        for fold in range(FOLDS)
    ]
    pairs, escalated = [], 0
    for row, fold in zip(rows, folds, strict=True):
        threshold = thresholds[fold]
        settled = None not in (row.confidence, threshold) and row.confidence >= threshold
        pairs.append((row.human, row.cheap if settled else row.large))
        escalated += not settled
    return Point(share, escalated / len(rows), kappa(pairs))


def plot(curves):
    """`curves` maps a name to its points. The last point of each is GPT-4 alone."""
    kappas = [point.kappa for points in curves.values() for point in points]
    low, high = int(min(kappas) * 20), int(max(kappas) * 20) + 1

    def x(share):
        return round(60 + 560 * share, 1)

    def y(value):
        return round(300 - 270 * (value * 20 - low) / (high - low), 1)

    parts = ['<rect width="640" height="360" fill="white"/>']
    for step in range(low, high + 1):
        parts.append(f'<path d="M60 {y(step / 20)}H620" stroke="#e5e7eb"/>')
        parts.append(
            f'<text x="52" y="{y(step / 20) + 4}" text-anchor="end">{step / 20:.2f}</text>'
        )
    for share in SHARES[::4]:
        parts.append(f'<text x="{x(share)}" y="320" text-anchor="middle">{share:.0%}</text>')
    for place, (name, points) in enumerate(curves.items()):
        line = " ".join(f"{x(point.escalated)},{y(point.kappa)}" for point in points)
        colour = COLOURS[place]
        parts += [
            f'<path d="M60 {y(points[-1].kappa)}H620" stroke="{colour}" stroke-dasharray="4"/>',
            f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>',
            f'<text x="612" y="{252 + 18 * place}" text-anchor="end" fill="{colour}">{name}</text>',
        ]
    parts += [
        '<text x="612" y="288" text-anchor="end">Dashed: GPT-4 alone, on the same rows</text>',
        '<text x="340" y="346" text-anchor="middle">Share of rows sent to GPT-4</text>',
        '<text x="20" y="16">κ against people</text>',
    ]
    opening = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 360" font-family="sans-serif"'
        ' font-size="13" fill="#24292f">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "--local",
        type=Path,
        metavar="CACHE",
        help="also run the embedded default, and keep its verdicts in this file",
    )
    parser.add_argument("--plot", type=Path, help="write the curves to this SVG file")
    options = parser.parse_args()
    records = [json.loads(line) for line in options.file.read_bytes().splitlines()]
    cascades = {"BEM": bem_rows(records)}
    if options.local:
        cascades["Embedded default"] = local_rows(records, options.local)

    curves = {}
    for name, rows in cascades.items():
        title = f"{name} first, {len(rows):,} rows"
        curves[title] = [cross_validated(rows, share) for share in SHARES]
        print(f"{title}; GPT-4 alone has kappa {large_kappa(rows):.3f}\nshare  escalated  kappa")
        for point in curves[title]:
            print(f"{point.share:5.2f}  {point.escalated:9.1%}  {point.kappa:5.3f}")
    if options.plot:
        options.plot.write_text(plot(curves), encoding="utf-8")


if __name__ == "__main__":
    main()
