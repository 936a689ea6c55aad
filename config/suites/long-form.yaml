# Measures check and answer pass rates on the long-form route, with and without emend:
#
#   emend serve --config config/long-form.yaml
#   emend eval config/suites/long-form.yaml
name: long-form
target:
  url: ${EMEND_URL:-http://127.0.0.1:8787/v1}
  model: long-form
baseline:
  url: ${UPSTREAM_URL:-http://localhost:11434/v1}
  model: ${SMALL_MODEL:-qwen3:4b}
rules: { config: ../long-form.yaml, route: long-form }
cases: ./long-form.csv
system: Answer in a short paragraph, from the numbered passages alone. Cite each passage that you use, as in [1].
scorer: judge
judge:
  url: ${UPSTREAM_URL:-http://localhost:11434/v1}
  model: ${LARGE_MODEL:-qwen3:14b}
  rubric: ./long-form.rubric.md
  examples: ./long-form.scored.jsonl
