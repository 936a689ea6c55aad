import type { ToolLookup } from '../fix/extract-tool-calls.js'
import { matchToolName } from '../fix/name-matching.js'
import { quoteValue } from '../json/quote.js'
import type { RequestConstraints, Tool, ToolCall } from '../model/choice.js'
import { compileSchema, type Schema } from '../schema/schema.js'
import type { Violation } from '../schema/violation.js'
import type { CommandAllowlist } from './command-allowlist.js'
import { createSchemaRule, type JsonRule } from './json.js'
import {
  createUnknownNameViolation,
  createViolation,
  formatAllowedNames,
  formatNames,
  NO_TOOL_CALLS,
} from './violations.js'

export type CallTarget = Pick<ToolCall, 'kind' | 'name' | 'namespace'>

const ANY_OBJECT = { type: 'object' }
const NO_ARGUMENTS = { type: 'object', properties: {}, additionalProperties: false }

let objectRule: JsonRule | undefined

const getQualifiedName = ({ namespace, name }: Pick<Tool, 'namespace' | 'name'>) =>
  namespace ? `${namespace}.${name}` : name

/** The tools that a response may call, according to `tools`, `tool_choice` and the route's `commands`. */
export class ToolRegistry implements ToolLookup {
  constructor(
    readonly constraints: RequestConstraints,
    readonly commands: CommandAllowlist | undefined,
  ) {}

  /** Whether calls written as text are extracted. */
  get acceptsTextCalls(): boolean {
    return this.constraints.toolChoice !== 'none' && this.constraints.tools.some(({ kind }) => kind !== 'builtin')
  }

  /** Whether tools are offered under `tool_choice: none`. */
  get forbidsTextCalls(): boolean {
    return this.constraints.toolChoice === 'none' && this.constraints.tools.length > 0
  }

  /** Whether `tool_choice` permits a tool that is neither a function nor a custom tool. */
  get allowsBuiltins(): boolean {
    const { allowedToolNames, tools } = this.constraints
    return (
      allowedToolNames?.some((name) => !tools.some((tool) => tool.name === name && tool.kind !== 'builtin')) ?? true
    )
  }

  /** Returns the tool that matches `name`, exactly or after a name fix. */
  findTool(name: string, namespace?: string): Tool | undefined {
    const { tools } = this.constraints
    const exactMatch = tools.find((tool) => tool.name === name && tool.namespace === namespace)
    if (exactMatch) return exactMatch
    if (this.constraints.hasHiddenTools) return undefined
    const qualifiedName = matchToolName(getQualifiedName({ name, namespace }), tools.map(getQualifiedName))
    if (qualifiedName !== undefined) return tools.find((tool) => getQualifiedName(tool) === qualifiedName)
    // A tool of the same name in another namespace is another tool.
    if (namespace && tools.some((tool) => tool.namespace)) return undefined
    const unqualifiedName = matchToolName(name, new Set(tools.map((tool) => tool.name)))
    const [firstMatch, secondMatch] = tools.filter((tool) => tool.name === unqualifiedName)
    return secondMatch ? undefined : firstMatch
  }

  listToolNames(): string[] {
    return this.constraints.tools.flatMap((tool) => (tool.namespace ? [tool.name, getQualifiedName(tool)] : tool.name))
  }

  /** Returns the tool that `call` targets, or the violation if the call is not permitted. */
  resolveCall(call: CallTarget): Tool | Violation {
    const { constraints, commands } = this
    if (constraints.toolChoice === 'none')
      return createViolation('tool_choice', `The reply calls ${quoteValue(call.name)}.`, NO_TOOL_CALLS)
    const tool = this.findTool(call.name, call.namespace) ?? this.#findUnlistedTool(call)
    if (!tool) return this.createUnknownToolViolation(call.name)
    if (tool.hasDedicatedItemType && call.kind !== 'builtin') {
      // A Chat model is offered a built-in tool with `parameters` as a function, and only a well-formed call is converted.
      const rule = tool.parameters
        ? `Call the built-in tool ${quoteValue(tool.name)} itself, not in text, with one strict JSON object as its arguments.`
        : `${quoteValue(tool.name)} is a built-in tool, and cannot be called as a function.`
      return createViolation('unknown_tool', '', rule)
    }
    if (commands && !commands.allowedNames.includes(tool.name)) {
      const rule = `${quoteValue(tool.name)} is not allowed here. ${this.#formatAllowedTools()}`
      return createViolation('unknown_command', '', rule)
    }
    if (constraints.allowedToolNames && !constraints.allowedToolNames.includes(tool.name)) {
      const description = `${quoteValue(tool.name)} may not be called now.`
      return createViolation('tool_choice', description, this.#formatAllowedTools())
    }
    return tool
  }

  createUnknownToolViolation(name: string): Violation {
    return createUnknownNameViolation('tool', name, formatAllowedNames(this.getAllowedNames(), name))
  }

  createMissingCallViolation(): Violation {
    const rule = `You must call a tool. ${this.#formatAllowedTools()}`
    return createViolation('missing_call', 'The reply calls no tool.', rule)
  }

  getSchema(tool: Tool): Schema {
    tool.schema ??= compileSchema(tool.parameters ?? NO_ARGUMENTS, { openMaps: true, text: tool.losslessText })
    return tool.schema
  }

  getArgumentRules(tool: Tool): JsonRule[] {
    objectRule ??= createSchemaRule(compileSchema(ANY_OBJECT), 'request')
    const rules = [createSchemaRule(this.getSchema(tool), 'request')]
    if ((tool.parameters as { type?: unknown } | undefined)?.type !== 'object') rules.push(objectRule)
    const inputRule = this.commands?.findInputRule(tool.name)
    return inputRule ? [...rules, inputRule] : rules
  }

  getAllowedNames(): string[] {
    const { tools, allowedToolNames } = this.constraints
    const isAllowed = (name: string) =>
      (allowedToolNames?.includes(name) ?? true) && (this.commands?.allowedNames.includes(name) ?? true)
    return tools.filter(({ name }) => isAllowed(name)).map(({ name }) => name)
  }

  #formatAllowedTools(): string {
    const names = this.getAllowedNames()
    if (!names.length) return NO_TOOL_CALLS
    return `Call ${names.length > 1 ? 'one of: ' : ''}${formatNames(names)}.`
  }

  /** Returns a definition for a tool that is absent from `tools`, but may be known to the provider or the route. */
  #findUnlistedTool({ kind, name, namespace }: CallTarget): Tool | undefined {
    const { hasHiddenTools, tools } = this.constraints
    const isKnownToRoute = !tools.length && this.commands?.allowedNames.includes(name)
    if (kind !== 'builtin' && !hasHiddenTools && !isKnownToRoute) return undefined
    return { kind: kind === 'legacy' ? 'function' : kind, name, namespace, parameters: ANY_OBJECT }
  }
}
