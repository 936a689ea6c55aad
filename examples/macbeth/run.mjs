// Usage: node examples/macbeth/run.mjs [SCENES] [BASE URL]
import { runAgent } from './agent.mjs'

const [scenes = 28, baseURL = 'http://localhost:8787/routes/macbeth/v1'] = process.argv.slice(2)
if (!/^[1-9]\d*$/.test(scenes)) {
  console.error(`SCENES must be a positive integer, not "${scenes}". There are 28 scenes.`)
  process.exit(2)
}

const outcomes = {}
for await (const { outcome, violations, output, error } of runAgent({ baseURL, model: 'macbeth', scenes: +scenes })) {
  outcomes[outcome] = (outcomes[outcome] ?? 0) + 1
  console.log(outcome.padEnd(10), output ? `${output.command.name} ${JSON.stringify(output.command.input)}` : error)
  if (output && violations.length) console.log(' '.repeat(10), `was: ${violations[0].message.slice(0, 100)}`)
}

console.log(outcomes)
process.exitCode = outcomes.failed ? 1 : 0
