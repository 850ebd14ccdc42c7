"""Stands in for production: answers some customers, and has each answer graded over gRPC."""

import sys

from shop import answer

from judgesvc.client import Client

# Each question, with what the checkout went on to charge.
CUSTOMERS = [
    ("What is shipping on a $35 order? Reply to buyer1@example.com", "$4.90"),
    ("My basket comes to $120. Do I pay for delivery?", "free"),
    ("What is shipping on a $1,250 order? Reply to buyer2@example.com", "free"),
    ("What is shipping on a $1,250 order? Reply to buyer3@example.com", "free"),
    ("We are ordering desks for $12,400.50. How much is delivery?", "free"),
]

with Client(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:50051") as client:
    for question, charged in CUSTOMERS:
        reply = answer({"question": question})
        verdict = client.grade("correct", input=question, output=reply, references=[charged])
        print(f"{getattr(verdict.outcome, 'result', verdict.outcome.kind)}: {question} -> {reply}")
