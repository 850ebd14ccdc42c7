schema_version: eval-harness.dataset.v1
name: shipping
repetitions: 2
metrics: [correct]
samples:
  - &first
    id: one
    input: {question: "How much?", 1: a, 2.5: b}
    expected_output: [4.90, "free"]
    metadata: &shared {tags: [fee], must_pass: true, cost: 007}
  - id: two
    input: {messages: [{role: user, content: hi}], tools: [], context: !!str 12}
    expected_output: |
      text
    metadata: {<<: *shared, source: online}
  - {<<: *first, id: three, expected_output: {0: a, 1: 1.0e+25}}
