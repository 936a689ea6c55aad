import { asArray, asNumber, asObject, asString, type JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import type { RequestConstraints, Tool } from '../../../core/model/choice.js'
import type { Message, ModelRequest, Protocol, RequestRevision } from '../../../core/model/protocol.js'
import { isNoopRevision } from '../adapt-request.js'
import { buildSampleFields } from '../auxiliary-requests.js'
import { iterateResponsesCalls } from '../recent-calls.js'
import {
  createCachedParser,
  getContentText,
  parseFormat,
  parseFormatName,
  parseNamedTool,
  parseStreamFlag,
  parseToolChoice,
  requireObjectArray,
} from '../request-fields.js'
import { normalizeNamespace } from './items.js'
import { buildResponsesReviewFields, reviseResponsesRequest } from './revise-request.js'

function parseToolList(value: unknown, namespace?: string): Tool[] {
  return requireObjectArray(value, 'tools').flatMap((tool): Tool[] => {
    const { type, name, parameters, tools, execution } = tool
    if (type === 'namespace') return parseToolList(tools, normalizeNamespace(name))
    if (type === 'function' || type === 'custom') return [{ ...parseNamedTool(type, tool), namespace }]
    const isClientSearch = type === 'tool_search' && execution === 'client'
    return [{ kind: 'builtin', name: asString(type), parameters, hasDedicatedItemType: true, isClientSearch }]
  })
}

/** Lookup by name returns the first match, and a function may have the same name as a built-in tool. */
const sortBuiltinsLast = (tools: readonly Tool[]) =>
  tools.toSorted((a, b) => Number(a.kind === 'builtin') - Number(b.kind === 'builtin'))

/** The call names that satisfy a `tool_choice` of `chosenName`. */
function resolveCallNames(chosenName: string, tools: readonly Tool[]): string[] {
  if (tools.some(({ name }) => name === chosenName))
    return chosenName.startsWith('computer_use') ? [chosenName, 'computer'] : [chosenName]
  const members = tools
    .filter(({ kind, namespace }) => kind !== 'builtin' && namespace === normalizeNamespace(chosenName))
    .map(({ name }) => name)
  // Any other name refers to a tool that the request does not list, such as a tool of an MCP server.
  return members.length ? members : [chosenName, 'mcp']
}

const parseTools = createCachedParser((value) => sortBuiltinsLast(parseToolList(value)))
const parseCachedFormat = createCachedParser((text) => parseFormat(asObject(text).format))

const TOOL_ITEM_TYPES = ['additional_tools', 'tool_search_output']

/** Input items may also define tools. `input` is scanned only if its bytes contain `"tools"`. */
function parseInputTools(input: RawJson | undefined): Tool[] {
  if (!input?.bytes.includes('"tools"')) return []
  return input.items.flatMap(({ fields: { type, tools } }) =>
    TOOL_ITEM_TYPES.includes(asString(type?.value)) ? parseToolList(tools?.value) : [],
  )
}

function parseInputItem({ type, role, content, name, arguments: args, input, output }: JsonObject): Message[] {
  if (role) return [{ role: asString(role), content: getContentText(content) }]
  if (type === 'function_call' || type === 'custom_tool_call')
    return [
      { role: 'assistant', content: '', tool_calls: [{ name: asString(name), arguments: asString(args ?? input) }] },
    ]
  return asString(type).endsWith('_call_output') ? [{ role: 'tool', content: getContentText(output) }] : []
}

const isReference = ({ fields: { type, id, role, content, output } }: RawJson) =>
  type?.value === 'item_reference' ||
  type?.value === 'compaction' ||
  (id?.value && !type?.value && !role?.value) ||
  (content ?? output)?.items.some(({ fields }) => fields.file_id?.value)

/** The results of a client's search are input items, unless the upstream has a part of the history. */
function canSearchUnlistedTools(tools: readonly Tool[], { fields }: RawJson): boolean {
  const search = tools.find(({ kind, name }) => kind === 'builtin' && name === 'tool_search')
  if (!search?.isClientSearch) return search !== undefined
  const { previous_response_id, conversation, input } = fields
  if (previous_response_id?.value || conversation?.value) return true
  return Boolean(input?.bytes.includes('"item_reference"') || input?.bytes.includes('"compaction"'))
}

const usesStorage = ({ fields: { vector_store_ids, container } }: RawJson) =>
  vector_store_ids?.value || asString(container?.value) || container?.fields.file_ids?.items.length

/** A trigger item has no payload, so its type lies within this many bytes of the end of `input`. */
const MAX_TRIGGER_OFFSET_BYTES = 1024

function endsWithCompactionTrigger(input: RawJson | undefined): boolean {
  if (!input?.isArray || !input.bytes.subarray(-MAX_TRIGGER_OFFSET_BYTES).includes('"compaction_trigger"')) return false
  return input.items.at(-1)?.fields.type?.value === 'compaction_trigger'
}

export class ResponsesRequest implements ModelRequest {
  readonly model: string
  readonly isStream: boolean
  readonly choiceCount = 1
  readonly constraints: RequestConstraints
  readonly options: RawJson | undefined
  readonly isUnrepeatable: boolean
  readonly isBackground: boolean
  readonly isCompaction: boolean
  readonly outputTokenLimit: number | undefined

  constructor(
    readonly protocol: Protocol,
    readonly body: RawJson,
  ) {
    const { fields } = body
    const inputTools = parseInputTools(fields.input)
    const tools = inputTools.length
      ? sortBuiltinsLast([...parseTools(fields.tools), ...inputTools])
      : parseTools(fields.tools)
    const hasHiddenTools = Boolean(fields.prompt?.value) || canSearchUnlistedTools(tools, body)
    const { toolChoice, allowedToolNames } = parseToolChoice(fields.tool_choice?.value)
    this.model = asString(fields.model?.value)
    this.isStream = parseStreamFlag(fields)
    this.options = fields.emend
    this.isBackground = fields.background?.value === true
    this.isCompaction = endsWithCompactionTrigger(fields.input)
    // Feedback cannot follow a compaction trigger, which must be the last item.
    this.isUnrepeatable = this.isCompaction || Boolean(fields.conversation?.value)
    this.outputTokenLimit = asNumber(fields.max_output_tokens?.value)
    this.constraints = {
      tools,
      hasHiddenTools,
      toolChoice: tools.length || hasHiddenTools ? toolChoice : 'auto',
      allowedToolNames: allowedToolNames?.flatMap((name) => resolveCallNames(name, tools)),
      allowsParallel: fields.parallel_tool_calls?.value !== false,
      format: parseCachedFormat(fields.text),
      getFormatName: () => parseFormatName(fields.text?.fields.format?.value),
      iterateRecentCalls: () => iterateResponsesCalls(fields.input),
      getMessageTexts: () => this.getMessages().map(({ content }) => content),
    }
  }

  isPinned(): boolean {
    const { previous_response_id, conversation, prompt, input, tools } = this.body.fields
    return (
      // Only the provider that wrote a compaction item can read it.
      this.isCompaction ||
      Boolean(previous_response_id?.value || conversation?.value || prompt?.value) ||
      Boolean(input?.items.some(isReference)) ||
      Boolean(tools?.items.some(usesStorage))
    )
  }

  getMessages(): Message[] {
    const { instructions, input } = this.body.fields
    const system = asString(instructions?.value)
    const items = input?.isArray ? asArray(input.value) : [{ role: 'user', content: input?.value }]
    return [...(system ? [{ role: 'system', content: system }] : []), ...items.map(asObject).flatMap(parseInputItem)]
  }

  serializeRevision(revision: RequestRevision): Buffer {
    return isNoopRevision(this.body, revision)
      ? this.body.bytes
      : reviseResponsesRequest(this.body, this.constraints, revision)
  }

  buildSampleRequest(): ModelRequest {
    return this.protocol.parseRequest(RawJson.of({ ...buildSampleFields(this.body), store: false }))
  }

  buildReviewRequest(answer: string, question: string): ModelRequest {
    return this.protocol.parseRequest(RawJson.of(buildResponsesReviewFields(this.body, answer, question)))
  }
}
