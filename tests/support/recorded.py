"""Public human-labelled data, with its recorded judges as `replay` sidecars."""

import json
from pathlib import Path

from tests.support.needs import shared_file

QA_MAPS = ("input=question", "output=answer", "label=human", "group=question_id")
PAIR_MAPS = ("input=instruction", "label=human")
POLITENESS_MAPS = ("input=", "output=text", "label=human")


def qa_file():
    return shared_file("data/qa_correctness.jsonl")


def pairs_file():
    return shared_file("data/pairwise_llmbar.jsonl")


def politeness_file():
    return shared_file("data/confidence.jsonl")


def rows_of(path):
    with Path(path).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def replay(folder, model, records):
    """Write a replay file, and return the config of a sidecar that serves it."""
    path = Path(folder, model.replace("/", "-") + ".replay.jsonl")
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return {"backend": "replay", "file": str(path), "model": model}


def qa_verdict(row, judge):
    """`bem` is as sure as its probability is far from a half. A missing verdict abstains."""
    said = row["judges"][judge]
    if "p" in said:
        return {"score": said["p"], "confidence": max(said["p"], 1 - said["p"])}
    if said["verdict"] is None:
        return {"abstain": "out_of_scope"}
    return {"score": float(said["verdict"])}


def qa_records(judge):
    """`gpt-4`, `text-davinci-003` or `bem`."""
    for row in rows_of(qa_file()):
        yield {"input": row["question"], "output": row["answer"], **qa_verdict(row, judge)}


def pair_records(judge):
    """`GPT-4/Vanilla`, `ChatGPT/Vanilla` or `GPT-4/CoT`, in both orderings."""
    for row in rows_of(pairs_file()):
        sides = {"ab": ("output_a", "output_b"), "ba": ("output_b", "output_a")}
        for order, (first, second) in sides.items():
            shown = {"input": row["instruction"], "output": row[first], "output_b": row[second]}
            yield shown | {"winner": row["judges"][judge][order]["shown"]}


def politeness_records():
    """GPT-4o's verdicts. Of a text that the data repeats, the first is kept."""
    first = {}
    for row in rows_of(politeness_file()):
        first.setdefault(row["text"], row["judges"]["gpt-4o"])
    for text, said in first.items():
        yield {"output": text, "score": float(said["verdict"]), "confidence": said["confidence"]}
