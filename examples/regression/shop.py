"""A shop's assistant that quotes shipping. It has a bug, which `fix.patch` removes."""

import re

FREE_FROM = 50
FEE = "$4.90"


def order_total(question: str) -> float | None:
    amount = re.search(r"\$(\d+(?:\.\d\d)?)", question)
    return float(amount[1]) if amount else None


def answer(asked: dict) -> str:
    total = order_total(asked["question"])
    if total is None:
        return "What is the order total?"
    return "Shipping is free." if total >= FREE_FROM else f"Shipping costs {FEE}."
