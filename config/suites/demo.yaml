# Compares the demo's scripted model with and without emend. Start `emend demo`, then:
#
#   emend eval config/suites/demo.yaml --report report.html
name: demo
target:
  url: ${EMEND_URL:-http://127.0.0.1:8787/v1}
  model: scripted-small
  price: &small { input: 0.1, output: 0.4 }
baseline:
  # The demo's `raw` route relays the same model's responses unchanged.
  url: ${EMEND_URL:-http://127.0.0.1:8787/v1}/../routes/raw/v1
  model: scripted-small
  price: *small
cases: ./demo.jsonl
min_pass_rate: 0.9
