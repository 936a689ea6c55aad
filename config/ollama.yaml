# yaml-language-server: $schema=./emend.schema.json
#
# The model that the client names runs on Ollama. A cloud model is called only when two re-asks fail.
#   OPENAI_API_KEY=... emend serve --config config/ollama.yaml

upstreams:
  local:
    url: ${UPSTREAM_URL:-http://localhost:11434/v1}
  cloud:
    url: https://api.openai.com/v1
    api_key: ${OPENAI_API_KEY}

routes:
  - name: default
    ladder:
      - upstream: local
        reasks: 2
      - upstream: cloud
        model: gpt-5
        reasks: 1
        max_per_minute: 30
        price: { input: 1.25, output: 10 }
    learn: true
