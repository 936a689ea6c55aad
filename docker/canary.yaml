# The demo's canary: config/suites/demo.yaml without its baseline, whose unrepaired responses would fill the dashboard.
name: demo
target: { url: "${EMEND_URL}", model: scripted-small }
cases: ../config/suites/demo.jsonl
