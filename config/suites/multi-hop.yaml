# Measures check and answer pass rates on the multi-hop route, with and without emend:
#
#   emend serve --config config/multi-hop.yaml
#   emend eval config/suites/multi-hop.yaml
#
# Each question appears twice: after one search, when a second search is expected, and after both searches.
name: multi-hop
target:
  url: ${EMEND_URL:-http://127.0.0.1:8787/v1}
  model: multi-hop
baseline:
  url: ${UPSTREAM_URL:-http://localhost:11434/v1}
  model: ${SMALL_MODEL:-qwen3:4b}
rules: { config: ../multi-hop.yaml, route: multi-hop }
cases: ./multi-hop.jsonl
system: Answer from search results alone. While a fact is missing, search for it. Then answer in one sentence.
request:
  tools:
    - type: function
      function:
        name: search
        description: Looks up one fact.
        parameters: { type: object, properties: { query: { type: string } }, required: [query] }
scorer: ./next-hop.mjs
