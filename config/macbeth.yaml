# yaml-language-server: $schema=./emend.schema.json
#
# The agent of "Your prompt needs a feedback loop", which narrates Macbeth one JSON command at a time.
# Its base URL is http://localhost:8787/routes/macbeth/v1, or it may name the model "macbeth".

upstreams:
  local:
    url: ${UPSTREAM_URL:-http://localhost:11434/v1}

routes:
  - name: macbeth
    match: { model: "macbeth*" }
    ladder:
      # Feedback distracts a small model from the prompt, so it is resampled, constrained to the schema and the commands.
      - model: ${SMALL_MODEL:-qwen3:4b}
        constrain: true
        feedback: false
      - model: ${LARGE_MODEL:-qwen3:14b}
        reasks: 1
        constrain: true
    schema: ./macbeth.schema.json
    commands:
      name_at: /command/name
      input_at: /command/input
      feedback: >-
        For a character who is not listed, set "name" to "extra", and put the character's name and line in "input".
      allow:
        - ask
        - endScene
        - finalAnswer
        - narrate
        - extra
        - Macbeth
        - Lady Macbeth
        - Banquo
        - King Duncan
        - Macduff
        - Malcolm
        - Donalbain
        - Fleance
        - Hecate
        - First Witch
        - Second Witch
        - Third Witch
        - Lady Macduff
        - Macduff's son
        - Captain
        - Porter
      inputs:
        ask: &question { type: object, required: [question], properties: { question: { type: string } } }
        endScene: *question
        finalAnswer: { type: object, required: [answer], properties: { answer: { type: string } } }
        narrate: { type: object, required: [text], properties: { text: { type: string } } }
    # Prompt hints made a 350M model worse: see docs/real-models.md.
    learn: ${LEARN:-false}
