// Rewords feedback for a model whose only way to call a tool is text.
import { USE_TOOL_CALLS } from '../../../core/contract/calls.js'
import { CONFIRM_CALL } from '../../../core/contract/text-calls.js'

export const CALL_TEMPLATE = '<tool_call>{"name": "TOOL_NAME", "arguments": {"PARAMETER": "VALUE"}}</tool_call>'

const UNCONFIRMED_CALL_MESSAGE = `The reply contains a tool call written as text. ${CONFIRM_CALL}`
const REQUEST_CALL =
  'Nothing was run. To run the call, reply with only its <tool_call> block. Otherwise you may keep your answer'

export const isConfirmationRequest = (instruction: string | undefined): boolean =>
  instruction?.includes(UNCONFIRMED_CALL_MESSAGE) ?? false

export const rewordFeedback = (instruction: string | undefined): string | undefined =>
  instruction
    // Repeating an answer that is only markup would confirm it. The original is delivered if the re-ask has no call.
    ?.replaceAll(UNCONFIRMED_CALL_MESSAGE, `${REQUEST_CALL}: say so in words.`)
    .replaceAll(CONFIRM_CALL, `${REQUEST_CALL}.`)
    .replaceAll('A call was written as text.', 'A call has the wrong form.')
    .replaceAll('tool call markup as text.', 'tool call markup that was not read as a call.')
    .replaceAll(
      USE_TOOL_CALLS,
      'Write each call in its own tool_call block, as the system prompt shows, in strict JSON.',
    )
    .replaceAll(' with free text or, as a function,', '')
