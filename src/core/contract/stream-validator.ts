import { JsonStreamMonitor } from '../fix/json-stream-monitor.js'
import { MAX_REPETITION_LENGTH, RepetitionMonitor } from '../fix/repetition-monitor.js'
import { ToolCallFilter } from '../fix/tool-call-filter.js'
import type { Violation } from '../schema/violation.js'
import { BindingRules } from './binding-rules.js'
import { hasArgumentsInName } from './calls.js'
import type { Contract } from './contract.js'
import type { CallTarget } from './tool-registry.js'
import { createRepetitionViolation, createUnboundedOutputViolation } from './violations.js'

/** What the validator needs to know about its attempt when it detects repetition. */
export interface RepetitionContext {
  canCancel(): boolean
  /** Returns the content received so far. */
  getText(): string
}

/** Validates one streamed response, and sets `fatalViolation` at the first violation that cannot be fixed. */
export class StreamValidator {
  fatalViolation: Violation | undefined
  isBinding = false
  readonly #contentMonitor: JsonStreamMonitor | undefined
  readonly #callMonitors = new Map<number, JsonStreamMonitor | undefined>()
  readonly #textRepetitionMonitor: RepetitionMonitor | undefined
  readonly #callRepetitionMonitors: RepetitionMonitor[] = []

  /** `canCancel` returns whether a non-binding violation may abort the attempt. */
  constructor(
    readonly contract: Contract,
    readonly canCancel: () => boolean,
    readonly repetitionContext?: RepetitionContext,
  ) {
    const { constraints, rules, hasContentRules, toolRegistry } = contract
    if (hasContentRules || toolRegistry.acceptsTextCalls) this.#textRepetitionMonitor = new RepetitionMonitor()
    if (!hasContentRules || constraints.getPrefill?.()) return
    // If a tool call may follow, the content is not required to contain a command name.
    const commands = constraints.tools.length && constraints.toolChoice !== 'none' ? undefined : rules.commands
    this.#contentMonitor = new JsonStreamMonitor(commands?.namePattern, (name) => {
      if (commands && commands.resolveName(name) === undefined)
        this.#reportViolation(commands.createUnknownCommandViolation(name), true)
    })
  }

  pushText(delta: string): void {
    this.#contentMonitor?.push(delta)
    if (this.#contentMonitor?.isUnbounded) this.#reportViolation(createUnboundedOutputViolation(), true)
    if (this.#textRepetitionMonitor?.push(delta) && this.#isRepetitionBuffered()) this.#reportRepetition()
  }

  /** `call.name` may arrive in several deltas, so it is validated only at the first arguments delta. */
  pushCallArguments(index: number, call: CallTarget, delta: string): void {
    if (!delta || !call.name) return
    if (!this.#callMonitors.has(index)) {
      const tool = this.contract.toolRegistry.resolveCall(call)
      if ('message' in tool && !hasArgumentsInName(call)) {
        const isBinding = new BindingRules(this.contract).isForbiddenCall(call)
        this.#reportViolation({ ...tool, call: this.#callMonitors.size }, isBinding)
      }
      this.#callMonitors.set(index, call.kind === 'custom' ? undefined : new JsonStreamMonitor())
    }
    this.#callRepetitionMonitors[index] ??= new RepetitionMonitor()
    if (this.#callRepetitionMonitors[index].push(delta)) this.#reportRepetition()
    const monitor = this.#callMonitors.get(index)
    monitor?.push(delta)
    if (!monitor?.isUnbounded) return
    this.#callMonitors.set(index, undefined)
    this.#reportViolation(createUnboundedOutputViolation(), new BindingRules(this.contract).hasBindingArguments(call))
  }

  /** Prose reaches the client as it arrives, so the client can stop it. Call markup is buffered. */
  #isRepetitionBuffered(): boolean {
    if (this.contract.hasContentRules) return true
    const text = this.repetitionContext?.getText() ?? ''
    return text.length - new ToolCallFilter(this.contract.toolRegistry).push(text).length >= MAX_REPETITION_LENGTH
  }

  /** Repetition is never binding, because the complete value may be valid. */
  #reportRepetition(): void {
    if (this.repetitionContext?.canCancel()) this.#reportViolation(createRepetitionViolation(), false)
  }

  #reportViolation(violation: Violation, isBinding: boolean): void {
    if (this.fatalViolation || !(isBinding || this.canCancel())) return
    this.fatalViolation = violation
    this.isBinding = isBinding
  }
}
