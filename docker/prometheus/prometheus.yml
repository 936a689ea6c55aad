global:
  # Short, so that a new stack has graphs within a minute. Grafana's data source states the same interval.
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: emend
    static_configs:
      - targets: ["emend:8787"]
  - job_name: emend-canary
    static_configs:
      - targets: ["canary:8788"]
