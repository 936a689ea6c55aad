// An agent that narrates Macbeth, one JSON command per call. It does no validation of its own: emend does.
import { readFileSync } from 'node:fs'
import OpenAI from 'openai'

const SCENES = JSON.parse(readFileSync(new URL('scenes.json', import.meta.url), 'utf8'))
const COMMANDS_PER_SCENE = 8

const PROMPT = `You stage Shakespeare's Macbeth, one command at a time.

Commands:
- narrate: tell what happens. Input: {"text": "..."}
- Macbeth, Lady Macbeth, Banquo, King Duncan, Macduff, Malcolm, Donalbain, Fleance, Hecate, First Witch, Second Witch, \
Third Witch, Lady Macduff, Macduff's son, Captain, Porter: that character speaks. Input: {"line": "..."}
- extra: any other character speaks. Input: {"name": "...", "line": "..."}
- ask: ask the audience something. Input: {"question": "..."}
- endScene: end the scene. Input: {"question": "..."}
- finalAnswer: end the play. Input: {"answer": "..."}

Reply with one short JSON object, with "thoughts" and a "command".`

const serializeCommand = (thought, reasoning, plan, name, input) =>
  JSON.stringify({ thoughts: { thought, reasoning, plan }, command: { name, input } })

/** Small models need examples of the format, and rarely use a command that is only described. */
const FEW_SHOT_MESSAGES = [
  { role: 'user', content: 'Prologue. Night falls on Scotland. Open the scene.' },
  {
    role: 'assistant',
    content: serializeCommand('It is night.', 'Set the mood.', 'Narrate.', 'narrate', { text: 'Fog rises.' }),
  },
  { role: 'user', content: 'Next, Hecate speaks.' },
  {
    role: 'assistant',
    content: serializeCommand('She waits.', 'It is her turn.', 'Speak.', 'Hecate', { line: 'Come, sisters.' }),
  },
  { role: 'user', content: 'Next, Shepherd speaks.' },
  {
    role: 'assistant',
    content: serializeCommand('Shepherd is not listed.', 'He has no command.', 'Use extra.', 'extra', {
      name: 'Shepherd',
      line: 'A storm is near.',
    }),
  },
]

function buildInstructions([number, summary, cast]) {
  const speakers = cast.split(', ')
  const speeches = Array.from({ length: COMMANDS_PER_SCENE - 2 }, (_, index) => speakers[index % speakers.length])
  return [
    `Scene ${number}. ${summary} Open the scene.`,
    ...speeches.map((name) => `Next, ${name} speaks.`),
    'End the scene.',
  ]
}

/** Yields each step: its `instruction`, emend's `outcome` and `violations`, and the `output` or the `error`. */
export async function* runAgent({ baseURL, model, scenes = SCENES.length }) {
  const client = new OpenAI({ baseURL, apiKey: 'none' })
  for (const scene of SCENES.slice(0, scenes)) {
    const history = [{ role: 'system', content: PROMPT }, ...FEW_SHOT_MESSAGES]
    for (const instruction of buildInstructions(scene)) {
      const userMessage = { role: 'user', content: instruction }
      const request = { model, messages: [...history, userMessage], temperature: 0.7, max_tokens: 200 }
      try {
        const { data, response } = await client.chat.completions.create(request).withResponse()
        const { content } = data.choices[0].message
        history.push(userMessage, { role: 'assistant', content })
        const violations = data.emend?.violations ?? []
        yield { instruction, outcome: response.headers.get('x-emend-outcome'), violations, output: JSON.parse(content) }
      } catch (error) {
        if (error.code !== 'repair_failed') throw error
        yield { instruction, outcome: 'failed', violations: error.error.violations, error: error.message }
      }
    }
  }
}
