# yaml-language-server: $schema=./emend.schema.json
#
# Long answers with citations, from "DSPy Assertions" (arXiv 2312.13382). The prompt contains passages, each on a line
# that begins with its number, such as [1]. The answer must cite them, and say only what they say.
# Its base URL is http://localhost:8787/routes/long-form/v1, or it may name the model "long-form".

upstreams:
  local:
    url: ${UPSTREAM_URL:-http://localhost:11434/v1}

routes:
  - name: long-form
    match: { model: "long-form*" }
    ladder:
      - model: ${SMALL_MODEL:-qwen3:4b}
      # The last model is also the judge.
      - model: ${LARGE_MODEL:-qwen3:14b}
        reasks: 1
    checks:
      - name: cited
        module: ./cited.mjs
        feedback: Cite a passage by its number, such as [1], at least every second sentence.
      # Runs only after the `cited` check passes.
      - name: faithful
        judge: Each claim that cites a passage is supported by the passage with that number.
