// Detects a response that ends its turn where a tool call should follow.
import { endsWithAnnouncement } from '../fix/text/announcements.js'
import { removeReasoning } from '../fix/text/reasoning.js'
import type { Choice } from '../model/choice.js'
import type { Violation } from '../schema/violation.js'
import { createViolation } from './violations.js'

const RULE =
  'Nothing was run. If you meant to call a tool in this turn, and the user asked you to act, make the call now. If the user asked only for a plan or an answer, or you are waiting for the user, call no tool: you may keep your answer.'

export function findStall(choice: Choice): Violation | undefined {
  if (choice.finish === 'length' || choice.finish === 'declined') return undefined
  if (choice.ranHostedTool || choice.hasOtherOutput || choice.isPaused) return undefined
  const text = removeReasoning(choice.text).trimEnd()
  if (!text || /[?？][\s*_"')]*$/.test(text.slice(-8))) return undefined
  if (choice.reportsCalls)
    return createViolation('missing_call', 'The reply ended for a tool call, but has none.', RULE)
  if (!endsWithAnnouncement(text)) return undefined
  return createViolation('missing_call', 'The reply announces an action, but has no tool call.', RULE)
}
