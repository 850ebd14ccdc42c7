sidecars: {a: {url: "http://127.0.0.1:8081"}}
judges:
  one: &one {method: reference, template: correctness, escalate_to: two}
  two: {method: pointwise-bool, prompt: "Polite?", examples: [{output: hi, label: pass}]}
  three: {method: pointwise-rubric, prompt_file: criterion.md, scale: [1, 5], pass_at: 0.75}
  four: {<<: *one, escalate_to: null, shadow: {judge: two}, selective: {alpha: 0.1}}
  jury: {method: panel, seats: [two, three, four]}
