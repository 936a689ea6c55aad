// The client's tools as Chat functions, and the mapping between their names.
import { createHash } from 'node:crypto'
import type { JsonObject } from '../../../core/json/plain.js'
import { RawJson } from '../../../core/json/raw.js'
import { createFieldError } from '../../protocols/request-fields.js'

const MAX_NAME_LENGTH = 64
const VALID_NAME = /^[\w-]{1,64}$/
const HASH_LENGTH = 8
/** Some chat templates iterate over `parameters.properties`. */
const NO_PARAMETERS = { type: 'object', properties: {} }

export interface ToolIdentity {
  kind: 'function' | 'custom' | 'tool_search'
  name: string
  namespace?: string | undefined
}

export interface ToolSource extends ToolIdentity {
  description: unknown
  parameters: unknown
  isStrict?: boolean
  isDeferred?: boolean
}

export interface ChatTool extends ToolIdentity {
  /** Identifies the client's tool. */
  key: string
  chatName: string
  isDeferred: boolean
  /** The item of Chat's `tools`. */
  definition: RawJson
}

/** The translation of one array of tools. It is cached, so it must not refer to the request's bytes. */
export interface ToolList {
  tools: readonly ChatTool[]
  /** The types of the tools that only the original provider can execute. */
  hostedTypes: readonly string[]
}

const getToolKey = ({ kind, name, namespace }: ToolIdentity) =>
  kind === 'tool_search' ? kind : `${namespace ?? ''}\n${name}`

const getFlatName = ({ name, namespace }: ToolIdentity) => (namespace ? `${namespace}__${name}` : name)

/** Keeps the end of a long name, which is its most specific part. */
function buildHashedName(tool: ToolIdentity): string {
  const hash = createHash('sha256').update(getToolKey(tool)).digest('hex').slice(0, HASH_LENGTH)
  const readableName = getFlatName(tool).replace(/[^\w-]/g, '_')
  return `${readableName.slice(HASH_LENGTH + 1 - MAX_NAME_LENGTH)}_${hash}`
}

function buildChatName(tool: ToolIdentity): string {
  const flatName = getFlatName(tool)
  return VALID_NAME.test(flatName) ? flatName : buildHashedName(tool)
}

export function createToolList(sources: readonly ToolSource[], hostedTypes: readonly string[]): ToolList {
  const functions = sources.map((source) => ({
    name: buildChatName(source),
    description: source.description,
    parameters: source.parameters ?? NO_PARAMETERS,
    strict: source.isStrict || undefined,
  }))
  // Adjacent items of one array are later copied as a single span.
  const definitions = RawJson.of(functions.map((details) => ({ type: 'function', function: details }))).items
  const tools = sources.map(({ kind, name, namespace, isDeferred = false }, index) => {
    const identity = { kind, name, namespace }
    const definition = definitions[index] as RawJson
    return { ...identity, key: getToolKey(identity), chatName: buildChatName(identity), isDeferred, definition }
  })
  return { tools, hostedTypes }
}

function renameTool(tool: ChatTool, chatName: string): ChatTool {
  const details = { ...tool.definition.fields.function?.fields, name: chatName }
  return { ...tool, chatName, definition: RawJson.of({ type: 'function', function: details }) }
}

export interface ToolChoice {
  mode: 'auto' | 'none' | 'required' | undefined
  /** The tools to which the response is restricted. */
  allowedTools?: readonly ChatTool[] | undefined
  allowsParallel: boolean | undefined
}

/** The tools of one request. They are offered in the order of loading, so that a later turn only appends. */
export class ToolTable {
  readonly #byKey = new Map<string, ChatTool>()
  readonly #byChatName = new Map<string, ChatTool>()
  readonly #offeredKeys = new Set<string>()
  readonly hostedTypes = new Set<string>()

  get tools(): ChatTool[] {
    return [...this.#byKey.values()]
  }

  /** A second definition of a tool replaces the first, at the same position. */
  addTools({ tools, hostedTypes }: ToolList, offersDeferred: boolean): void {
    for (const type of hostedTypes) this.hostedTypes.add(type)
    for (const listed of tools) {
      const chatName =
        this.#byKey.get(listed.key)?.chatName ??
        (this.#byChatName.has(listed.chatName) ? buildHashedName(listed) : listed.chatName)
      const tool = chatName === listed.chatName ? listed : renameTool(listed, chatName)
      this.#byKey.set(tool.key, tool)
      this.#byChatName.set(chatName, tool)
      if (offersDeferred || !tool.isDeferred) this.#offeredKeys.add(tool.key)
    }
  }

  findTool(identity: ToolIdentity): ChatTool | undefined {
    return this.#byKey.get(getToolKey(identity))
  }

  findByChatName(chatName: string): ChatTool | undefined {
    return this.#byChatName.get(chatName)
  }

  /** A history may name a tool that the request no longer defines. */
  getChatName(identity: ToolIdentity): string {
    return this.findTool(identity)?.chatName ?? buildChatName(identity)
  }

  /** Offers a deferred tool. Returns its Chat name. */
  loadTool(identity: ToolIdentity): string {
    const tool = this.findTool(identity)
    if (tool) this.#offeredKeys.add(tool.key)
    return tool?.chatName ?? buildChatName(identity)
  }

  /** Returns the tool's Chat name. */
  unloadTool(identity: ToolIdentity): string {
    this.#offeredKeys.delete(getToolKey(identity))
    return this.getChatName(identity)
  }

  /** Chat servers do not support `allowed_tools`, so a restriction to several tools omits the others. */
  serializeFields({ mode, allowedTools, allowsParallel }: ToolChoice, warnings: Set<string>): JsonObject {
    const forcedTool = mode === 'required' && allowedTools?.length === 1 ? allowedTools[0] : undefined
    if (forcedTool) this.#offeredKeys.add(forcedTool.key)
    const offeredTools =
      (!forcedTool && allowedTools) || [...this.#offeredKeys].flatMap((key) => this.#byKey.get(key) ?? [])
    const hostedTypes = [...this.hostedTypes].join(', ')
    if (hostedTypes && !this.#byKey.size && mode !== 'none')
      throw createFieldError('tools', `has only hosted tools (${hostedTypes}), which this upstream cannot execute`)
    if (hostedTypes) warnings.add(`Omitted hosted tools that this upstream cannot execute: ${hostedTypes}.`)
    if (!offeredTools.length && allowedTools && mode === 'required') throw createToolChoiceError()
    if (!offeredTools.length) return {}
    return {
      tools: offeredTools.map(({ definition }) => definition),
      tool_choice: forcedTool ? { type: 'function', function: { name: forcedTool.chatName } } : mode,
      parallel_tool_calls: allowsParallel,
    }
  }
}

export const createToolChoiceError = () =>
  createFieldError('tool_choice', 'requires a tool that is not in `tools`, or that this upstream cannot execute')
