// Turns tasks of the Berkeley Function Calling Leaderboard into cases for `emend eval`.
// A line of the file is { id, request: { messages, tools }, truth: [{ name, arguments }] }: see call-scorer.mjs.
import { readFileSync } from 'node:fs'

/** Every task requires a call, so text is a violation. Resampling requires a temperature above 0. */
const REQUEST = { tool_choice: 'required', temperature: 0.7, max_tokens: 400 }

const toCase = ({ id, request, truth }) => ({ id, request: { ...REQUEST, ...request }, expected: truth })

/** Reduces a task to argument extraction: one expected call, only its tool, and the call's prefix in the question. */
function simplifyTask({ id, request, truth }) {
  const [{ name }] = truth
  const tools = request.tools.filter((tool) => tool.function.name === name)
  const callPrefix = `<tool_call>[{"name": "${name}", "arguments": {`
  const content = `${request.messages[0].content}\n\nTake the values from my request. Begin your reply with ${callPrefix}`
  return { id, request: { messages: [{ role: 'user', content }], tools, max_tokens: 120 }, truth }
}

const simplifyTasks = (tasks) =>
  tasks.filter(({ request, truth }) => truth.length === 1 && request.messages.length === 1).map(simplifyTask)

export function readTasks(file) {
  const tasks = readFileSync(file, 'utf8').trim().split('\n').map(JSON.parse)
  const [tuning, heldOut] = [0, 1].map((parity) => tasks.filter((_, index) => index % 2 === parity))
  return {
    pilot: tuning.slice(0, 20).map(toCase),
    full: { tuning: tuning.map(toCase), heldOut: heldOut.map(toCase) },
    simple: { tuning: simplifyTasks(tuning).map(toCase), heldOut: simplifyTasks(heldOut).map(toCase) },
  }
}
