// Display text for violation kinds. It is true of every violation of a kind, and quotes no request or response.

const DESCRIPTIONS: Record<string, string> = {
  unknown_tool: 'The model called a tool that the request does not offer.',
  unknown_command: 'The model used a name that is not allowed here.',
  missing_command: 'The response names no command.',
  missing_property: 'A required property is missing.',
  unknown_property: 'The schema does not allow this property.',
  wrong_type: 'The value has a type that the schema does not allow.',
  invalid_enum: "The value is not one of the schema's allowed values.",
  out_of_range: "The number is outside the schema's limits.",
  wrong_length: "The length is outside the schema's limits.",
  invalid_format: "The string does not have the schema's format.",
  pattern_mismatch: "The string does not match the schema's pattern.",
  duplicate_item: 'The array repeats an item.',
  schema_mismatch: 'The value does not match the schema.',
  invalid_json: 'The output is not one valid JSON value.',
  invalid_arguments: "The call's arguments do not have the form that the tool takes.",
  invalid_call_id: "The call's id is missing or not unique.",
  ambiguous: 'The output has more than one reading.',
  call_as_text: 'A tool call was written as text.',
  garbled_reply: "The server could not parse the model's output.",
  cut_short: 'The response ended before it was complete.',
  runaway_whitespace: 'The response ran into endless whitespace.',
  runaway_repetition: 'The response kept repeating the same text.',
  empty_reply: 'The response was empty.',
  missing_call: 'A tool call was required or announced, and none was made.',
  too_many_calls: 'The response has more tool calls than the request allows.',
  tool_choice: "The response does not follow the request's tool_choice.",
  unconfirmed_call: 'The text holds call markup that may not be meant as a call.',
  repeated_call: 'The model repeated a call that keeps returning the same result.',
  similar_key: 'An undeclared key resembles a declared key that is absent.',
  leaked_markup: 'The response contains tool call markup as text.',
  check_failed: 'The response did not pass a check.',
  check_unavailable: 'A check could not run.',
  low_confidence: 'The confidence score is missing or below confidence.min.',
  unverifiable: 'The response could not be validated.',
}

export const describeViolation = ({ kind, rule }: { kind: string; rule?: string }): string | undefined =>
  rule ?? DESCRIPTIONS[kind]

const SUGGESTIONS: [RegExp, string][] = [
  [/^unknown_(tool|command)$/, 'List the allowed names in the prompt, and say what to use when none fits.'],
  [/^missing_(property|command)$/, 'Describe this property and show it in an example, or make it optional.'],
  [/^unknown_property$/, 'Add a property for this content, or list the allowed properties in the prompt.'],
  [/^invalid_enum$/, 'List the allowed values in the description, with one for "none of these".'],
  [/^(wrong_type|invalid_format|pattern_mismatch)$/, 'Put an example value in the description of this property.'],
  [/^(out_of_range|wrong_length|duplicate_item)$/, 'State the limit in words, in the prompt or the description.'],
  [/^(invalid_json|ambiguous)$/, 'Ask for one JSON value and nothing else, and show an example of it.'],
  [/^(call_as_text|garbled_reply)$/, "Check the server's chat template and tool parser for this model."],
  [
    /^(cut_short|runaway_whitespace|runaway_repetition)$/,
    'Raise the token limit, or ask for a shorter response in compact JSON.',
  ],
  [/^(missing_call|too_many_calls|tool_choice)$/, 'Say in the prompt which tool call is required, and how many.'],
  [/^check/, 'State this rule in the prompt, so that the first attempt meets it.'],
  [/^low_confidence$/, 'Give this step more context, or a stronger model.'],
]

export const findSuggestion = (kind: string) => SUGGESTIONS.find(([pattern]) => pattern.test(kind))?.[1]
