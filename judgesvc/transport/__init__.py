"""A `Seat` over HTTP: batching, retries, limits and health. The only place a fault is named."""
