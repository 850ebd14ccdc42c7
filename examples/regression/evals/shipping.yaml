# Questions about shipping. `judgesvc dataset promote` adds production failures at the end.
name: shipping
samples:
  - id: small-order
    input: {question: "How much is shipping on a $20 order?"}
    expected_output: "$4.90"
    metadata: {tags: [fee]}

  - id: at-the-threshold # $50 itself ships free.
    input: {question: "Is there a delivery charge on $50.00?"}
    expected_output: free
    metadata: {tags: [fee], must_pass: true}

  - id: no-total
    input: {question: "What does shipping cost?"}
    expected_output: order total
    metadata: {tags: [clarifying]}
