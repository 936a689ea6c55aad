// Re-ask variants. Each changes a setting, or rewrites emend's request before it reaches the model.

const isReask = ({ messages }) => messages.at(-1).content.startsWith('Your reply was rejected')

/** `rewriteTurns` takes the question, the failed turn and the feedback messages, and returns their replacement. */
const buildVariant = (label, rewriteTurns) => ({
  label,
  rewrite(body) {
    if (!isReask(body)) return body
    const feedback = body.messages.at(-1).content
    const index = body.messages.findLastIndex(({ role }) => role === 'assistant') - 1
    const [question, failedTurn, ...feedbackMessages] = body.messages.slice(index)
    const rewrittenTurns = rewriteTurns({
      question,
      failedTurn,
      feedbackMessages,
      feedback,
      tool: body.tools?.[0].function,
    })
    return { ...body, messages: [...body.messages.slice(0, index), ...rewrittenTurns] }
  },
})

const buildUserMessage = (content) => ({ role: 'user', content })
const buildWordingVariant = (label, buildFeedback) =>
  buildVariant(label, (turn) => [
    turn.question,
    turn.failedTurn,
    ...turn.feedbackMessages.with(-1, { ...turn.feedbackMessages.at(-1), content: buildFeedback(turn) }),
  ])

const isSchemaLine = (line) => line.includes('must match this JSON schema')
const filterLines = (feedback, predicate) => feedback.split('\n').filter(predicate)
const removeSchema = (feedback) => filterLines(feedback, (line) => !isSchemaLine(line)).join('\n')

const COMMON_VARIANTS = {
  default: { label: "emend's feedback" },
  'question-again': buildWordingVariant(
    'The question repeated at the end',
    ({ question, feedback }) => `${feedback}\n\n${question.content}`,
  ),
  'feedback-alone': buildVariant('Feedback alone, joined to the question', ({ question, feedback }) => [
    buildUserMessage(`${question.content}\n\n${feedback.replace('Your reply', 'An earlier reply to this')}`),
  ]),
}

export const CALL_VARIANTS = {
  ...COMMON_VARIANTS,
  'user-turn': buildVariant('Feedback as a user turn, never a tool result', ({ question, failedTurn, feedback }) => [
    question,
    failedTurn,
    buildUserMessage(feedback),
  ]),
  'text-hidden': buildVariant('Unreadable text left out', ({ question, failedTurn, feedbackMessages }) => [
    question,
    failedTurn.tool_calls ? failedTurn : { role: 'assistant', content: '(rejected)' },
    ...feedbackMessages,
  ]),
  'own-form': buildWordingVariant('Asked for "the form that you were given", not "a real tool call"', ({ feedback }) =>
    feedback.replace(
      /Make each call as a real .* not as text\./,
      'Write each call in the form that you were given, with complete JSON arguments.',
    ),
  ),
  'with-schema': buildWordingVariant(
    "The tool's schema added",
    ({ feedback, tool }) =>
      `${feedback}\nThe arguments must match this JSON schema: ${JSON.stringify(tool.parameters)}`,
  ),
}

export const MACBETH_VARIANTS = {
  ...COMMON_VARIANTS,
  'no-schema': buildWordingVariant('The schema left out', ({ feedback }) => removeSchema(feedback)),
  'schema-first': buildWordingVariant('The schema before the violations', ({ feedback }) => {
    const [firstLine, ...rest] = removeSchema(feedback).split('\n')
    return [firstLine, ...filterLines(feedback, isSchemaLine), ...rest].join('\n')
  }),
  constrained: { label: '`constrain`', targetSettings: { constrain: true } },
  constrainedResample: {
    label: '`constrain` and `feedback: false`',
    targetSettings: { constrain: true, feedback: false },
  },
  'custom-feedback': { label: '`commands.feedback`', hasCustomFeedback: true },
  both: { label: '`constrain` and `commands.feedback`', targetSettings: { constrain: true }, hasCustomFeedback: true },
}
