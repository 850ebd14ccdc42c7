global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: judgesvc # The rules select this name.
    static_configs:
      - targets: ["judgesvc:9464"]
