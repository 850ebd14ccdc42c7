"""A judging container in Python: run it, and give a sidecar `url: http://127.0.0.1:8081`."""

import os

from judgesvc_sidecar import Item, Request, Verdict, serve


def cites_a_source(item: Item, request: Request) -> bool | Verdict:
    if request.method != "pointwise-bool":
        return Verdict(abstain="out_of_scope")
    return "https://" in item.output


serve(cites_a_source, model="cites-a-source", version="1", port=int(os.getenv("PORT", "8081")))
