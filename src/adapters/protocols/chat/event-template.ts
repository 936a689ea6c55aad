// Most events differ from the previous event in one string only, which can be extracted without parsing the event.
import type { StreamPart } from '../../../core/model/protocol.js'

// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON forbids them in a string
const SHORT_STRING = /^"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[\da-fA-F]{4}){1,1000}"$/
/** Includes the quotes. V8 represents a longer slice as a view, which retains the entire network chunk. */
const MAX_COPIED_SLICE_LENGTH = 14

/** The JSON before and after the string literal of an event that only appends text. */
export class EventTemplate {
  private constructor(
    readonly part: StreamPart,
    /** The key of the string literal. */
    readonly name: string,
    readonly prefix: string,
    readonly suffix: string,
  ) {}

  /** Returns undefined unless the key `name` occurs exactly once and no escape sequence is outside its value. */
  static fromEvent(part: StreamPart, name: string, data: string): EventTemplate | undefined {
    const key = `"${name}"`
    const colonIndex = data.indexOf(key) + key.length
    const start = colonIndex + (data[colonIndex + 1] === ' ' ? 2 : 1)
    const literal = JSON.stringify(part.text)
    if (!part.text || colonIndex < key.length || data[colonIndex] !== ':' || !data.startsWith(literal, start))
      return undefined
    const [prefix, suffix] = [data.slice(0, start), data.slice(start + literal.length)]
    const isUnambiguous = !prefix.includes('\\') && !suffix.includes('\\') && !suffix.includes(key)
    return isUnambiguous ? new EventTemplate(part, name, prefix, suffix) : undefined
  }

  /** Returns the decoded string literal if `data` matches this template. */
  extractText(data: string): string | undefined {
    const { prefix, suffix } = this
    if (!data.endsWith(suffix) || data.slice(0, prefix.length) !== prefix) return undefined
    const literal = data.slice(prefix.length, data.length - suffix.length)
    if (!SHORT_STRING.test(literal)) return undefined
    return literal.length > MAX_COPIED_SLICE_LENGTH || literal.includes('\\')
      ? JSON.parse(literal)
      : literal.slice(1, -1)
  }
}
