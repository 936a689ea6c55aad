// Runs examples/macbeth with config/macbeth.yaml, and replays its violations to compare re-ask variants.
import { mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parse } from 'yaml'
import { runAgent } from '../../examples/macbeth/agent.mjs'
import { createEmendProxy, evaluateArm, writeJson } from './evaluate.mjs'
import { followsInstruction } from './instruction-scorer.mjs'
import { ROOT } from './processes.mjs'
import { startRecorder } from './recorder.mjs'

const [{ commands, ladder }] = parse(readFileSync(join(ROOT, 'config/macbeth.yaml'), 'utf8')).routes
const RULES = { schema: join(ROOT, 'config/macbeth.schema.json'), commands }
const RULES_WITHOUT_FEEDBACK = { ...RULES, commands: { ...commands, feedback: undefined } }

/** The example's route, on llama-server with its default grammar enforcement. */
const EXAMPLE_ROUTE = {
  ...RULES,
  ladder: ['weak-grammar', 'strong-grammar'].map((model, index) => ({ ...ladder[index], model })),
}
/** The route used for tuning: feedback only. Its model names differ, so the recorder uses other seeds. */
const FEEDBACK_ROUTE = {
  ...RULES_WITHOUT_FEEDBACK,
  ladder: [{ model: 'weak' }, { model: 'strong', reasks: 1 }].map((target) => ({ ...target, feedback: true })),
}

export const MACBETH_RUNS = {
  defaults: { label: 'Feedback only', route: FEEDBACK_ROUTE },
  off: { label: 'Learning off', route: EXAMPLE_ROUTE },
  on: { label: 'Learning on', route: { ...EXAMPLE_ROUTE, learn: true } },
}

export async function runMacbeth(name, { route }, options) {
  const directory = join(options.directory, 'runs', name)
  mkdirSync(directory, { recursive: true })
  const recorder = await startRecorder(options)
  const emend = await createEmendProxy(route)(recorder.url, directory)
  const steps = []
  for await (const step of runAgent({ baseURL: emend.url, model: 'macbeth', scenes: options.scenes })) {
    const isCorrect = step.output !== undefined && followsInstruction(step.instruction, step.output.command)
    steps.push({ ...step, isCorrect, calls: recorder.calls.splice(0) })
    writeJson(join(directory, 'results.json'), steps)
  }
  emend.stop()
  recorder.close()
  if (recorder.errors.length) throw new Error(`A model call failed: ${recorder.errors[0]}`)
  return steps
}

/** Each re-asked step becomes a case. Its first response is cached, so only the re-ask calls the model. */
export function replayViolations(name, steps, { rewrite, targetSettings, hasCustomFeedback }, options) {
  const cases = steps
    .filter(({ calls }) => calls.length > 1)
    .map(({ instruction, calls: [{ messages, temperature, max_tokens }] }, index) => ({
      id: `violation-${index}`,
      request: { messages, temperature, max_tokens },
      expected: { instruction },
    }))
  const startProxy = createEmendProxy({
    ...(hasCustomFeedback ? RULES : RULES_WITHOUT_FEEDBACK),
    ladder: [{ reasks: 1, ...targetSettings }],
  })
  return evaluateArm(name, { model: 'weak', startProxy, rewrite, scorer: 'instruction-scorer.mjs' }, cases, options)
}
