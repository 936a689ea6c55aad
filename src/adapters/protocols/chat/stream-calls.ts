// Assembles tool calls from deltas. Servers differ in how they index, name and split them.

import { asObject, asString, isJsonObject, type JsonObject } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import type { ToolCall } from '../../../core/model/choice.js'

/** Tracks the brace depth of streamed JSON incrementally, so that no text is scanned twice. */
class BracketTracker {
  #depth = 0
  #hasOpened = false
  #isInString = false
  #isEscaped = false

  get isClosed(): boolean {
    return this.#hasOpened && this.#depth === 0
  }

  push(fragment: string): void {
    for (const character of fragment) {
      if (this.#isEscaped) this.#isEscaped = false
      else if (character === '"') this.#isInString = !this.#isInString
      else if (this.#isInString) this.#isEscaped = character === '\\'
      else if (character === '}') this.#depth--
      else if (character === '{') {
        this.#depth++
        this.#hasOpened = true
      }
    }
  }
}

export interface StreamedCall extends Pick<ToolCall, 'kind' | 'id' | 'name'> {
  itemIndex: number
  arguments: string
  brackets: BracketTracker
  isUnquoted: boolean
  /** Non-standard fields of the call, such as a thought signature. */
  extraFields: JsonObject
}

export function appendArguments(call: StreamedCall, fragment: string): void {
  call.arguments += fragment
  call.brackets.push(fragment)
}

export class ToolCallAssembler {
  readonly calls: StreamedCall[] = []
  readonly #byIndex = new Map<unknown, StreamedCall>()
  readonly #byId = new Map<string, StreamedCall>()

  /** Returns the call that `delta` belongs to, and the fragment appended to its arguments. */
  addDelta(
    delta: JsonObject,
    kind: ToolCall['kind'],
    getRawArguments: () => RawJson | undefined,
  ): [StreamedCall, string] {
    const { index, id: rawId, type: _type, function: target, custom, ...extraFields } = delta
    const details = asObject(custom ?? target)
    const input = details.arguments ?? details.input ?? ''
    const fragment = typeof input === 'string' ? input : (getRawArguments()?.text ?? '')
    const [id, name] = [asString(rawId), asString(details.name)]

    let call = typeof index === 'number' ? this.#byIndex.get(index) : (this.#byId.get(id) ?? this.calls.at(-1))
    if (!call || (name && startsNewCall(call, id, name, fragment))) {
      call = {
        kind,
        itemIndex: this.calls.length,
        id,
        name: '',
        arguments: '',
        brackets: new BracketTracker(),
        isUnquoted: false,
        extraFields: {},
      }
      this.calls.push(call)
      this.#byIndex.set(index, call)
    }
    call.id ||= id
    if (id) this.#byId.set(id, call)
    if (isJsonObject(custom)) call.kind = 'custom'
    if (name !== call.name) call.name += name
    appendArguments(call, fragment)
    call.isUnquoted ||= typeof input !== 'string'
    for (const key in extraFields) call.extraFields[key] = extraFields[key] ?? call.extraFields[key]
    return [call, fragment]
  }
}

/** Whether a delta with a `name` starts a new call, as opposed to repeating or continuing the name of `call`. */
function startsNewCall(call: StreamedCall, id: string, name: string, fragment: string): boolean {
  if (!call.name) return false
  if (id && call.id && id !== call.id) return true
  if (!call.arguments) return false
  if (name !== call.name) return true
  // A repeat of the complete call under the same id must not become a second call.
  if (id && fragment === call.arguments) return false
  return call.kind !== 'custom' && call.brackets.isClosed && fragment.trimStart().startsWith('{')
}
