import { decodeKey } from './key-cache.js'
import { isJsonObject, type JsonObject } from './plain.js'
import { type ChildVisitor, COMMA, JsonScanner, OPEN_ARRAY, OPEN_OBJECT, QUOTE, skipWhitespace } from './scanner.js'

const MAX_ENUM_BYTES = 22

/**
 * A JSON value backed by its source bytes. Only accessed members are decoded, and `encodeJson` copies the others, so
 * big numbers and unknown fields survive an edit. Accessing invalid JSON throws a SyntaxError.
 */
export class RawJson {
  readonly #source: Buffer
  readonly #start: number
  readonly #end: number
  #scanner: JsonScanner | undefined
  #isChild = false
  #value: unknown
  #fields: Record<string, RawJson> | undefined
  #items: RawJson[] | undefined

  constructor(source: Buffer, start = 0, end = source.length) {
    this.#source = source
    this.#start = start
    this.#end = end
  }

  static of(value: unknown): RawJson {
    return new RawJson(encodeJson(value))
  }

  static fromText(text: string): RawJson {
    return new RawJson(Buffer.from(text))
  }

  get size(): number {
    return this.#end - this.#start
  }

  get bytes(): Buffer {
    return this.size === this.#source.length ? this.#source : this.#source.subarray(this.#start, this.#end)
  }

  get text(): string {
    return this.#source.toString('utf8', this.#start, this.#end)
  }

  /** One character for each byte. Unlike `text`, it is a plain copy in both directions. */
  get latin1(): string {
    return this.#source.toString('latin1', this.#start, this.#end)
  }

  get value(): unknown {
    // Roles and types repeat as keys do. A child's span has been scanned, so it is exactly one literal.
    if (
      this.#value === undefined &&
      this.#isChild &&
      this.size <= MAX_ENUM_BYTES &&
      this.#source[this.#start] === QUOTE
    )
      this.#value = decodeKey(this.#source, this.#start + 1, this.#end - 1)
    this.#value ??= JSON.parse(this.text)
    return this.#value
  }

  get isObject(): boolean {
    return this.#source[skipWhitespace(this.#source, this.#start)] === OPEN_OBJECT
  }

  get isArray(): boolean {
    return this.#source[skipWhitespace(this.#source, this.#start)] === OPEN_ARRAY
  }

  get isString(): boolean {
    return this.#source[skipWhitespace(this.#source, this.#start)] === QUOTE
  }

  /** The members of an object; empty for any other value. Spread them to build an edited copy. */
  get fields(): Readonly<Record<string, RawJson>> {
    if (this.#fields) return this.#fields
    const source = this.#source
    const fields: Record<string, RawJson> = {}
    this.#visitChildren((keyStart, keyEnd, start, end, cached) => {
      if (keyStart === keyEnd) return
      const key = decodeKey(source, keyStart + 1, keyEnd - 1)
      const value = cached ? new RawJson(cached) : this.#createChild(start, end)
      if (key === '__proto__') Object.defineProperty(fields, key, { value, enumerable: true, configurable: true })
      else fields[key] = value
    })
    this.#fields = fields
    return fields
  }

  /** The items of an array; empty for any other value. */
  get items(): readonly RawJson[] {
    if (this.#items) return this.#items
    const items: RawJson[] = []
    if (this.isArray) this.#visitChildren((_from, _to, start, end) => items.push(this.#createChild(start, end)))
    this.#items = items
    return items
  }

  /** This value's source text as a JSON string. */
  toStringLiteral(): RawJson {
    return new RawJson(Buffer.from(JSON.stringify(this.latin1), 'latin1'))
  }

  /** A copy with one member set, whose other members need no second scan. */
  withField(name: string, value: unknown): RawJson {
    const fields = { ...this.fields, [name]: RawJson.of(value) }
    const copy = RawJson.of(fields)
    copy.#fields = fields
    return copy
  }

  /** Merges items that are adjacent in one source array into a single span, which is then copied at once. */
  static mergeAdjacentSpans(items: readonly unknown[]): unknown[] {
    const spans: unknown[] = []
    for (const item of items) {
      const last = spans.at(-1)
      if (last instanceof RawJson && item instanceof RawJson && last.#isAdjacentTo(item))
        spans[spans.length - 1] = new RawJson(last.#source, last.#start, item.#end)
      else spans.push(item)
    }
    return spans
  }

  #isAdjacentTo(next: RawJson): boolean {
    const source = this.#source
    const comma = skipWhitespace(source, this.#end)
    return next.#source === source && source[comma] === COMMA && skipWhitespace(source, comma + 1) === next.#start
  }

  #createChild(start: number, end: number): RawJson {
    const child = new RawJson(this.#source, start, end)
    child.#scanner = this.#scanner
    child.#isChild = true
    return child
  }

  #visitChildren(visit: ChildVisitor): void {
    this.#scanner ??= new JsonScanner(this.#source)
    const end = skipWhitespace(
      this.#source,
      this.#scanner.skipValue(skipWhitespace(this.#source, this.#start), 0, visit),
    )
    if (end < this.#end) throw new SyntaxError(`unexpected character at byte ${end}`)
  }
}

/** Below this size, copying a span into the text costs less than keeping it as a separate buffer. */
const MIN_BUFFERED_SPAN_BYTES = 4096

const PLAIN_KEY = /^\w*$/

const NON_ASCII = /[\u0080-\uffff]/

function stringifyToLatin1(value: unknown): string {
  const text = JSON.stringify(value)
  return NON_ASCII.test(text) ? Buffer.from(text).toString('latin1') : text
}

class JsonEncoder {
  readonly #chunks: Buffer[] = []
  /** UTF-8 bytes, one per character, so that no span is decoded. */
  #text = ''

  get bytes(): Buffer {
    const last = Buffer.from(this.#text, 'latin1')
    return this.#chunks.length ? Buffer.concat([...this.#chunks, last]) : last
  }

  write(value: unknown): void {
    if (value instanceof RawJson) this.#writeSpan(value)
    else if (Array.isArray(value)) this.#writeItems(value)
    else if (isJsonObject(value)) this.#writeMembers(value)
    else this.#text += stringifyToLatin1(value ?? null)
  }

  #writeSpan(raw: RawJson): void {
    if (raw.size < MIN_BUFFERED_SPAN_BYTES) this.#text += raw.latin1
    else {
      this.#chunks.push(Buffer.from(this.#text, 'latin1'), raw.bytes)
      this.#text = ''
    }
  }

  #writeItems(items: readonly unknown[]): void {
    let separator = '['
    for (const item of RawJson.mergeAdjacentSpans(items)) {
      this.#text += separator
      this.write(item)
      separator = ','
    }
    this.#text += separator === '[' ? '[]' : ']'
  }

  #writeMembers(members: JsonObject): void {
    let separator = '{'
    for (const key in members) {
      const member = members[key]
      if (member === undefined) continue
      this.#text += PLAIN_KEY.test(key) ? `${separator}"${key}":` : `${separator}${stringifyToLatin1(key)}:`
      this.write(member)
      separator = ','
    }
    this.#text += separator === '{' ? '{}' : '}'
  }
}

/** Like `JSON.stringify`, but returns bytes and copies nested RawJson values verbatim. */
export function encodeJson(value: unknown): Buffer {
  const encoder = new JsonEncoder()
  encoder.write(value)
  return encoder.bytes
}

/** Like `encodeJson`, on one line. Line breaks occur only between JSON tokens, so removing them is safe. */
export const encodeJsonLine = (value: unknown): string =>
  encodeJson(value)
    .toString()
    .replace(/[\r\n]+/g, '')
