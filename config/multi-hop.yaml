# yaml-language-server: $schema=./emend.schema.json
#
# Multi-hop question answering, from "DSPy Assertions" (arXiv 2312.13382). The agent calls a tool named `search`,
# with a `query`, until it can answer. Each query should be short, and unlike those before it.
# Its base URL is http://localhost:8787/routes/multi-hop/v1, or it may name the model "multi-hop".

upstreams:
  local:
    url: ${UPSTREAM_URL:-http://localhost:11434/v1}

routes:
  - name: multi-hop
    match: { model: "multi-hop*" }
    ladder:
      - model: ${SMALL_MODEL:-qwen3:4b}
    # A poor query is still usable, so the level is `suggest`: re-ask, then deliver with a warning.
    checks:
      - name: short-query
        expr: tool_calls.all(call, call.name != "search" || size(call.arguments.query) <= 100)
        feedback: Keep each search query to 100 characters or fewer.
        level: suggest
      - name: new-query
        module: ./new-query.mjs
        feedback: Search for a fact that is still missing, in other words than any earlier query.
        level: suggest
