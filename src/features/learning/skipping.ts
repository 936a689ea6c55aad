// Tracks each model's recent outcomes, and selects the models that nearly always fail a contract.

import type { OutcomeWindow } from '../../adapters/store/learning-record.js'
import type { ModelTarget } from '../../core/model/model-client.js'
import { computeModelId } from './ids.js'
import type { ModelOutcome } from './observations.js'

const WINDOW_SIZE = 20
const MAX_VALID_OUTCOMES = 2
/** Clients choose model names, so the number of windows per record must be bounded. */
const MAX_WINDOWS = 16

/** After one valid outcome the model gets the next request. Three in the window end the skipping. */
const isFailing = (outcomes: string) =>
  outcomes.length >= WINDOW_SIZE && outcomes.endsWith('0') && outcomes.replaceAll('0', '').length <= MAX_VALID_OUTCOMES

/** A window is stored only while it contains a failure, so a model that never fails causes no writes. */
export function recordModelOutcome(windows: OutcomeWindow[], { id, isValid }: ModelOutcome): OutcomeWindow[] {
  const before = windows.find((window) => window.id === id)?.turns ?? ''
  const turns = (before + Number(isValid)).slice(-WINDOW_SIZE)
  if (turns === before) return windows
  const otherWindows = windows.filter((window) => window.id !== id)
  return turns.includes('0') ? [...otherWindows, { id, turns }].slice(-MAX_WINDOWS) : otherWindows
}

/** The failing targets that are followed by at least one target that is not failing. */
export function selectTargetsToSkip(
  windows: readonly OutcomeWindow[],
  targets: readonly ModelTarget[],
  clientModel: string,
): ModelTarget[] {
  const failingIds = windows.filter(({ turns }) => isFailing(turns)).map(({ id }) => id)
  if (!failingIds.length) return []
  const isFailingTarget = (target: ModelTarget) => failingIds.includes(computeModelId(target, clientModel))
  return targets.filter((target, index) => isFailingTarget(target) && !targets.slice(index + 1).every(isFailingTarget))
}
