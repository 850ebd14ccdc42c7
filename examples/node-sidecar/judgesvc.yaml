sidecars:
  node: {url: "http://127.0.0.1:8081"}
judges:
  correctness: {method: reference}
