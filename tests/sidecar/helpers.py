import asyncio

STREAM = {"Accept": "application/x-ndjson, application/json"}


def request(*items, method="pointwise-bool", **fields):
    """Each item is an output, or a mapping of an item's fields."""
    items = [{"output": item} if isinstance(item, str) else item for item in items]
    items = [{"id": str(index), **item} for index, item in enumerate(items)]
    return {"method": method, "prompt": "Is it right?", "items": items, **fields}


class Sidecar:
    def __init__(self, client):
        self.client = client

    async def health(self):
        return await (await self.client.get("/healthz")).json()

    async def all(self, *items, **fields):
        """Each item's verdict or failure without its id, or `None`."""
        response = await self.client.post("/v1/judge", json=request(*items, **fields))
        assert response.status == 200
        reply = await response.json()
        results = {each.pop("id"): each for each in reply["verdicts"] + reply["failures"]}
        return [results.get(str(index)) for index in range(len(items))]

    async def one(self, item="An answer.", **fields):
        [result] = await self.all(item, **fields)
        return result


async def never(*_):
    await asyncio.Event().wait()
