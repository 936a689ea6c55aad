// The arms of the experiment. Every arm that retries has the same budget of three model calls.
import { createEmendProxy } from './evaluate.mjs'
import { serveForge, serveInstructor } from './processes.mjs'

const MAX_RETRIES = 2
const FIX_ONLY_ROUTE = { ladder: [{ reasks: 0 }] }
const REASK_ROUTE = { ladder: [{ reasks: MAX_RETRIES, feedback: true }] }
/** The recorder emulates Ollama: it ignores `tool_choice` and enforces `response_format`. */
const createConstrainedProxy = (targetSettings) =>
  createEmendProxy({ ladder: [{ reasks: MAX_RETRIES, constrain: true, feedback: true, ...targetSettings }] }, 'ollama')

function buildArms(model, escalationModel) {
  const arms = {
    alone: { label: 'The model alone' },
    resample: { label: 'Blind resampling', resample: MAX_RETRIES },
    fixes: { label: 'emend, fixes only', startProxy: createEmendProxy(FIX_ONLY_ROUTE) },
    fixesAndResample: {
      label: 'emend, fixes and resampling',
      startProxy: createEmendProxy({ ladder: [{ reasks: MAX_RETRIES, feedback: false }] }),
    },
    reasks: { label: 'emend, re-asks', startProxy: createEmendProxy(REASK_ROUTE) },
    defaults: { label: 'emend, default settings', startProxy: createEmendProxy({}) },
    enforcedDefaults: {
      label: 'emend, default settings, server that enforces',
      startProxy: createEmendProxy({}, 'ollama'),
    },
    learning: { label: 'emend, re-asks and learning', startProxy: createEmendProxy({ ...REASK_ROUTE, learn: true }) },
    constrained: { label: 'emend, constrained re-asks', startProxy: createConstrainedProxy({}) },
    constrainedResample: {
      label: 'emend, constrained resampling',
      startProxy: createConstrainedProxy({ feedback: false }),
    },
    instructor: { label: 'Instructor', startProxy: (url) => serveInstructor(url, MAX_RETRIES) },
    forge: { label: 'forge', startProxy: (url) => serveForge(url, MAX_RETRIES) },
    escalation: {
      label: 'emend, escalation',
      startProxy: createEmendProxy({ ladder: [{ reasks: 0 }, { model: escalationModel, reasks: MAX_RETRIES - 1 }] }),
    },
    grammar: { label: "The server's grammar", model: `${model}-grammar` },
  }
  return Object.fromEntries(Object.entries(arms).map(([key, arm]) => [key, { model, ...arm }]))
}

export const GRANITE = buildArms('weak', 'strong')
export const SMOL = buildArms('tiny', 'weak')

const buildConfidenceArm = (label, methods, route) => ({
  label,
  model: 'weak',
  startProxy: createEmendProxy({
    ...FIX_ONLY_ROUTE,
    ...route,
    confidence: { methods, samples: 3, timeout_ms: 3_600_000 },
  }),
})

/** Arms that score the `weak` model's responses that are valid after local fixes. */
export const CONFIDENCE = {
  weak: buildConfidenceArm('Granite', ['same_context', 'new_context', 'consistency']),
  constrained: buildConfidenceArm('Granite, with `constrain`', ['same_context'], {
    ladder: [{ reasks: 0, constrain: true }],
  }),
  // Each judge call takes about 15 seconds.
  strong: { ...buildConfidenceArm('SmolLM3', ['new_context'], { judge: { model: 'strong' } }), maxTaskCount: 40 },
}
