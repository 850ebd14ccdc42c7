schema: labelingRubric.v1
rubric: refund-answers@1
task: >
  Does the answer tell the customer what the refund policy says about their case?
  Judge by the policy shown as context, and not by tone.
labelType: ordinal
labels:
  - name: wrong
    conditions: It contradicts the policy, or promises what the policy does not give.
    counterExamples:
      - A true answer that is curt is not wrong.
  - name: partly_right
    conditions: Nothing in it is false, but it leaves out a fee, a deadline or a required step.
  - name: right
    conditions: It gives the policy's outcome, with each condition that applies to this customer.
    counterExamples:
      - The right outcome with the wrong deadline is wrong.
minimumIndependentLabels: 2
evidenceSpan: required
abstainReasons: [missing_context, conflict_in_policy, language_gap]
passLabels: [right]
gates:
  reviewsPerClass: 2
