// Detects the parts of a Responses or Messages request that some servers' own endpoints drop or refuse.
import type { RawJson } from '../../core/json/raw.js'
import type { RequestFeature } from '../../core/model/profile.js'
import type { ModelRequest } from '../../core/model/protocol.js'

const BASIC_TOOL_TYPES: unknown[] = [undefined, 'function']
const BASIC_ITEM_TYPES: unknown[] = [undefined, 'message', 'function_call', 'function_call_output', 'reasoning']

const getType = ({ fields }: RawJson) => fields.type?.value
const getInputItems = ({ body }: ModelRequest) => body.fields.input?.items ?? []
const isSystemMessage = ({ fields: { role } }: RawJson) => role?.value === 'system' || role?.value === 'developer'

/** Chat templates accept one system message, in first position. */
function hasLateSystemMessage({ body: { fields } }: ModelRequest): boolean {
  const firstLateIndex = (fields.instructions ?? fields.system)?.value ? 0 : 1
  const messages = (fields.input ?? fields.messages)?.items ?? []
  return messages.some((message, index) => index >= firstLateIndex && isSystemMessage(message))
}

function hasExtendedTools(request: ModelRequest): boolean {
  if (request.protocol.name !== 'responses') return false
  const tools = request.body.fields.tools?.items ?? []
  return (
    tools.some((tool) => !BASIC_TOOL_TYPES.includes(getType(tool))) ||
    getInputItems(request).some((item) => !BASIC_ITEM_TYPES.includes(getType(item)))
  )
}

const DETECTORS: Record<RequestFeature, (request: ModelRequest) => boolean> = {
  lateSystemMessage: hasLateSystemMessage,
  extendedTools: hasExtendedTools,
  storedItems: ({ body }) => Boolean(body.fields.previous_response_id?.value),
  reasoningWithoutContent: (request) =>
    getInputItems(request).some((item) => getType(item) === 'reasoning' && !item.fields.content?.items.length),
  textFormat: ({ protocol, constraints, body }) =>
    protocol.name === 'responses' && constraints.format !== undefined && !body.fields.response_format,
  toolChoice: ({ constraints }) => constraints.toolChoice !== 'auto',
}

export const usesAnyFeature = (request: ModelRequest, features: readonly RequestFeature[] | undefined): boolean =>
  features?.some((feature) => DETECTORS[feature](request)) ?? false
