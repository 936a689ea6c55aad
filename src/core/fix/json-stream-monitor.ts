import { MAX_DEPTH } from '../json/lossless.js'
import { parseJson } from '../json/plain.js'
import { isSpace } from './syntax/cursor.js'
import { REASONING_DELIMITERS } from './text/reasoning.js'

/** A whitespace run of this length outside strings counts as unbounded output. */
const MAX_WHITESPACE_RUN = 2000
const FENCE = /^```(?:json)?$/i
const OPENERS = [...REASONING_DELIMITERS.keys(), '```json', '```JSON']
const SCALAR = /[\w.+-]/
const QUOTE = 34
const BACKSLASH = 92

/** What the next character must be. `done` also means that the text is not strict JSON. */
type MonitorState = 'prefix' | 'reasoning' | 'value' | 'key' | 'colon' | 'string' | 'scalar' | 'after_value' | 'done'

/**
 * Parses streamed JSON so that an unfixable attempt can be aborted early.
 * Stops permanently at anything but strict JSON, because a fix might parse that text differently.
 */
export class JsonStreamMonitor {
  #state: MonitorState = 'prefix'
  /** The current key or index of each open container. */
  readonly #currentPath: (string | number)[] = []
  #whitespaceCount = 0
  #hasExceededWhitespaceLimit = false
  /** A partial fence or reasoning opener. Inside reasoning, the last characters, which may start its closer. */
  #prefix = ''
  #reasoningCloser = ''
  #isInKey = false
  #isEscaped = false
  /** The current string, if it is a key along `path` or a value at `path`. */
  #stringBuffer: string | undefined
  /** A string at `path`, buffered until the next delimiter confirms that its closing quote ended it. */
  #pendingString: string | undefined

  /** `path` holds the segments of a JSON Pointer, with `*` for each item of an array. */
  constructor(
    readonly path?: readonly string[],
    readonly onString?: (value: string) => void,
  ) {}

  /** Whether `MAX_WHITESPACE_RUN` was reached before the value or inside it. */
  get isUnbounded(): boolean {
    return this.#hasExceededWhitespaceLimit
  }

  push(chunk: string): void {
    let index = 0
    while (index < chunk.length && this.#state !== 'done') {
      if (this.#state === 'string') index = this.#consumeString(chunk, index)
      else if (this.#state === 'reasoning') index = this.#consumeReasoning(chunk, index)
      else this.#consumeCharacter(chunk.charAt(index++))
    }
  }

  #consumeCharacter(character: string): void {
    if (isSpace(character.charCodeAt(0))) {
      if (++this.#whitespaceCount >= MAX_WHITESPACE_RUN) this.#hasExceededWhitespaceLimit = true
      if (this.#state === 'scalar') this.#state = 'after_value'
      else if (this.#prefix !== '') this.#endPrefix()
      return
    }
    this.#whitespaceCount = 0
    if (this.#state === 'prefix') this.#consumePrefix(character)
    else if (this.#state === 'value') this.#consumeValueStart(character)
    else if (this.#state === 'colon') this.#state = character === ':' ? 'value' : 'done'
    else if (this.#state === 'key' && character === '"') this.#openString(true)
    else if (this.#state === 'key') this.#closeContainer(character)
    else if (this.#state === 'after_value' || !SCALAR.test(character)) this.#consumeAfterValue(character)
  }

  #consumePrefix(character: string): void {
    const prefix = this.#prefix + character
    if (OPENERS.some((opener) => opener.startsWith(prefix))) {
      this.#reasoningCloser = REASONING_DELIMITERS.get(prefix) ?? ''
      this.#prefix = this.#reasoningCloser ? '' : prefix
      if (this.#reasoningCloser) this.#state = 'reasoning'
      return
    }
    if (this.#prefix !== '') this.#endPrefix()
    if (this.#state === 'value') this.#consumeValueStart(character)
    else if (this.#state === 'prefix' && character === '{') this.#consumeValueStart(character)
    else this.#state = 'done'
  }

  #endPrefix(): void {
    const prefix = this.#prefix
    this.#prefix = ''
    if (prefix === '[') this.#consumeValueStart(prefix)
    else this.#state = FENCE.test(prefix) ? 'value' : 'done'
  }

  #consumeReasoning(chunk: string, index: number): number {
    const text = this.#prefix + chunk.slice(index)
    const end = text.indexOf(this.#reasoningCloser)
    if (end < 0) {
      this.#prefix = text.slice(1 - this.#reasoningCloser.length)
      return chunk.length
    }
    this.#prefix = ''
    this.#state = 'prefix'
    return chunk.length - (text.length - end - this.#reasoningCloser.length)
  }

  #consumeValueStart(character: string): void {
    if (character === '{' || character === '[') {
      this.#currentPath.push(character === '{' ? '' : 0)
      this.#state = this.#currentPath.length > MAX_DEPTH ? 'done' : character === '{' ? 'key' : 'value'
    } else if (this.#currentPath.length === 0) this.#state = 'done'
    else if (character === '"') this.#openString(false)
    else if (SCALAR.test(character)) this.#state = 'scalar'
    else this.#closeContainer(character)
  }

  #consumeAfterValue(character: string): void {
    const segment = this.#currentPath.at(-1)
    if (this.#pendingString !== undefined && (character === ',' || character === '}' || character === ']'))
      this.onString?.(this.#pendingString)
    this.#pendingString = undefined
    if (character !== ',') this.#closeContainer(character)
    else if (typeof segment === 'string') this.#state = 'key'
    else {
      this.#currentPath[this.#currentPath.length - 1] = (segment ?? 0) + 1
      this.#state = 'value'
    }
  }

  #closeContainer(character: string): void {
    const closer = typeof this.#currentPath.pop() === 'string' ? '}' : ']'
    this.#state = character === closer && this.#currentPath.length > 0 ? 'after_value' : 'done'
  }

  #openString(isKey: boolean): void {
    this.#state = 'string'
    this.#isInKey = isKey
    const isOnPath = isKey ? this.#currentPath.length <= (this.path?.length ?? 0) : this.#isAtPath()
    this.#stringBuffer = isOnPath ? '' : undefined
  }

  #isAtPath(): boolean {
    const { path } = this
    const currentPath = this.#currentPath
    if (path?.length !== currentPath.length) return false
    return currentPath.every(
      (segment, depth) => (typeof segment === 'number' && path[depth] === '*') || path[depth] === String(segment),
    )
  }

  #consumeString(chunk: string, startIndex: number): number {
    let index = startIndex
    for (; index < chunk.length; index++) {
      const code = chunk.charCodeAt(index)
      if (code === QUOTE && !this.#isEscaped) break
      this.#isEscaped = code === BACKSLASH && !this.#isEscaped
    }
    if (this.#stringBuffer !== undefined) this.#stringBuffer += chunk.slice(startIndex, index)
    if (index < chunk.length) this.#closeString()
    return index + 1
  }

  #closeString(): void {
    this.#state = this.#isInKey ? 'colon' : 'after_value'
    if (this.#stringBuffer === undefined) return
    const content = parseJson(`"${this.#stringBuffer}"`)
    if (typeof content !== 'string') this.#state = 'done'
    else if (this.#isInKey) this.#currentPath[this.#currentPath.length - 1] = content
    else this.#pendingString = content
  }
}
