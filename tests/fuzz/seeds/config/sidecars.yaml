sidecars:
  a: {url: "http://127.0.0.1:8081", cache: true, timeout_s: 3, max_batch: 2}
  b: {backend: openai, model: m, base_url: "http://127.0.0.1:8000/v1", extra_body: {a: 1}, extra_headers: {X-A: b}, api_key_file: key}
  c: {backend: replay, file: verdicts.jsonl}
judges: {one: {method: reference, sidecar: a}}
