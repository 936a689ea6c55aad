// Fields of the auxiliary requests that emend derives from a client's request to score its response.
import type { JsonObject } from '../../core/json/plain.js'
import type { RawJson } from '../../core/json/raw.js'

const omitFields = (names: string): JsonObject =>
  Object.fromEntries(names.split(/\s+/).map((name) => [name, undefined]))

/** An auxiliary request is not streamed, has one choice, and is not added to a stored conversation. */
const OMITTED_DELIVERY_FIELDS = omitFields('emend stream stream_options n conversation background metadata')

/** Fields with which local servers constrain the output to a grammar. */
export const SERVER_GRAMMAR_FIELDS =
  'format grammar json_schema structured_outputs guided_json guided_regex guided_choice guided_grammar'.split(' ')

/** OpenAI and local server fields that would constrain or truncate a review response. */
const OMITTED_CONSTRAINT_FIELDS =
  omitFields(`response_format text stop logit_bias prediction modalities audio web_search_options
  max_tokens max_completion_tokens max_output_tokens max_tool_calls tool_choice function_call parallel_tool_calls
  ${SERVER_GRAMMAR_FIELDS.join(' ')} continue_final_message add_generation_prompt`)

/** Tool types that the client executes. The provider would execute any other tool a second time. */
const CLIENT_TOOL_TYPE =
  /^(function|custom|namespace|computer\w*|local_shell|apply_patch|(bash|text_editor|memory|browser|wait)_\w+)$/

function buildAuxiliaryFields({ fields }: RawJson): JsonObject {
  const requestTools = fields.tools?.items ?? []
  const tools = requestTools.filter((tool) => CLIENT_TOOL_TYPE.test(String(tool.fields.type?.value ?? 'function')))
  const hasRemovedTools = tools.length < requestTools.length
  return {
    ...fields,
    ...OMITTED_DELIVERY_FIELDS,
    store: fields.store && false,
    tools: tools.length ? tools : undefined,
    ...(hasRemovedTools && !tools.length && omitFields('tool_choice parallel_tool_calls')),
  }
}

/** Removes `seed` and `temperature: 0`, which would make all samples identical. */
export const buildSampleFields = (body: RawJson): JsonObject => ({
  ...buildAuxiliaryFields(body),
  seed: undefined,
  temperature: body.fields.temperature?.value === 0 ? undefined : body.fields.temperature,
})

/** Disables tool calls but keeps `tools`, because some servers reject a history with calls and no tools. */
export function buildReviewFields(body: RawJson): JsonObject {
  const fields: JsonObject = { ...buildAuxiliaryFields(body), ...OMITTED_CONSTRAINT_FIELDS }
  // A stored `prompt` may define tools.
  return {
    ...fields,
    tool_choice: (fields.tools || fields.prompt) && 'none',
    function_call: fields.functions && 'none',
  }
}
