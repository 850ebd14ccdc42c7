store: sqlite:///judgesvc.db
sidecars:
  words: {backend: lexical, mode: contains} # Needs no model and no key.
judges:
  correct: {method: reference, sidecar: words}
retention:
  enabled: true
  redactor: privacy:scrub
