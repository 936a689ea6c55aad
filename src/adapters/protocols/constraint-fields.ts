// Request fields that make the server enforce the contract during a repair. They never exclude a valid response.
import type { Contract } from '../../core/contract/contract.js'
import { buildCallsSchema, buildContentSchema } from '../../core/contract/grammar.js'
import type { ToolRegistry } from '../../core/contract/tool-registry.js'
import { asObject, asString, type JsonObject } from '../../core/json/plain.js'
import type { RawJson } from '../../core/json/raw.js'
import type { Profile } from '../../core/model/profile.js'
import type { ModelRequest } from '../../core/model/protocol.js'
import { SERVER_GRAMMAR_FIELDS } from './auxiliary-requests.js'
import { buildChatFormatFields } from './chat/revise-request.js'
import { getTypeDetails } from './request-fields.js'

/** The allowed tools. Empty unless the request lists every tool and the client executes all of them. */
function getCallableTools(toolRegistry: ToolRegistry) {
  const { tools, toolChoice, isLegacy, hasHiddenTools } = toolRegistry.constraints
  if (toolChoice === 'none' || isLegacy || hasHiddenTools) return []
  if (tools.some(({ kind, namespace }) => kind === 'builtin' || namespace)) return []
  const allowedNames = new Set(toolRegistry.getAllowedNames())
  return tools.filter(({ name }) => allowedNames.has(name))
}

/**
 * Reduces `tools` to the allowed tools, for servers that ignore the object forms of `tool_choice`. Never turns `auto`
 * into `required`: after an invalid call, the correct response may be a question.
 */
function buildNarrowedToolFields(
  { body, constraints }: ModelRequest,
  toolRegistry: ToolRegistry,
  profile: Profile,
): JsonObject | undefined {
  const names = new Set(getCallableTools(toolRegistry).map(({ name }) => name))
  const requestTools = body.fields.tools?.items ?? []
  const tools = requestTools.filter(({ value }) => names.has(asString(getTypeDetails(asObject(value)).name)))
  const hasNamespace = requestTools.some(({ fields }) => fields.type?.value === 'namespace')
  if (!tools.length || hasNamespace || requestTools.length !== constraints.tools.length) return undefined
  const isSubset = asObject(body.fields.tool_choice?.value).type === 'allowed_tools'
  const isToolChoiceReplaced = isSubset || (constraints.allowedToolNames && profile.mayIgnoreNamedTool)
  if (isToolChoiceReplaced) return { tools, tool_choice: constraints.toolChoice }
  return tools.length < requestTools.length ? { tools } : undefined
}

/** Whether the server reads only `response_format`, and the request lacks that field. */
const lacksChatFormat = (body: RawJson, { readsChatFormat }: Profile) => readsChatFormat && !body.fields.response_format

function buildResponseSchema(
  { protocol, body, constraints }: ModelRequest,
  contract: Contract,
  profile: Profile,
): unknown {
  // A grammar cannot continue a prefill, and a server accepts only one grammar per request.
  if (constraints.getPrefill?.() || SERVER_GRAMMAR_FIELDS.some((name) => body.fields[name]?.value)) return undefined
  const { toolRegistry, rules } = contract
  if (toolRegistry.constraints.toolChoice === 'required') {
    // A local server's Messages endpoint may ignore the format, and then `tool_choice: none` would prevent every call.
    const tools =
      profile.forcesCallsByFormat && protocol.name !== 'messages' && !rules.disabledFixes?.has('text_call')
        ? getCallableTools(toolRegistry)
        : []
    return tools.length && tools.every(({ kind }) => kind === 'function')
      ? buildCallsSchema(tools, toolRegistry)
      : undefined
  }
  // On llama.cpp, vLLM and Ollama a format prevents tool calls, so none is added if calls are allowed.
  const canCallTools = constraints.toolChoice === 'auto' && (constraints.tools.length > 0 || constraints.hasHiddenTools)
  const hasRequestFormat = constraints.format !== undefined && !lacksChatFormat(body, profile)
  return canCallTools && !hasRequestFormat ? undefined : buildContentSchema(contract, hasRequestFormat)
}

/** Returns undefined if the request already has every constraint that a server can enforce. */
export function buildConstraintFields(
  request: ModelRequest,
  contract: Contract,
  profile: Profile,
): JsonObject | undefined {
  const tools = buildNarrowedToolFields(request, contract.toolRegistry, profile)
  const schema = buildResponseSchema(request, contract, profile)
  if (!schema) return tools
  const { protocol, body, constraints } = request
  return {
    ...tools,
    // The format forces the calls. The tools stay in the request, so that the prompt still describes them.
    ...(constraints.toolChoice === 'required' && profile.rejectsFormatWithTools && { tool_choice: 'none' }),
    ...protocol.buildFormatFields(body, schema),
    ...(lacksChatFormat(body, profile) && buildChatFormatFields(body, schema)),
  }
}
