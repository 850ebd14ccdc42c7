# Copy to .github/workflows/regression.yml. The project lists judgesvc among its dependencies.
name: regression
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - name: Gate against the baseline
        run: >-
          uv run judgesvc dataset run evals/shipping.yaml --judge correct --app shop:answer
          --compare evals/baseline.json --report report.json --junit junit.xml
      - name: Put the brief on the job's page
        if: failure() && hashFiles('report.json') != ''
        run: uv run judgesvc dataset brief report.json --limit 20 >> "$GITHUB_STEP_SUMMARY"
