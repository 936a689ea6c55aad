// The parts of a translated request that do not depend on the client's API.
import type { JsonObject } from '../../../core/json/plain.js'
import { quoteValue } from '../../../core/json/quote.js'
import type { RawJson } from '../../../core/json/raw.js'
import type { TranslationOptions } from '../../../core/model/translator.js'
import { createFieldError } from '../../protocols/request-fields.js'
import { ChatHistory } from './history.js'
import { type Fields, omitNull } from './json-strings.js'
import { ToolTable } from './tools.js'

/** What the request's translation collects, and the response's translation reads. */
export class TranslationContext {
  readonly history = new ChatHistory()
  readonly toolTable = new ToolTable()
  readonly warnings = new Set<string>()
  /** The client's request. */
  fields: Fields = {}
  /** The latest reasoning effort that a message of the history sets. */
  updatedEffort: unknown

  constructor(readonly options: TranslationOptions) {}
}

/** Fields that Chat servers read under the same name. Clients set the non-standard ones through `extra_body`. */
const COPIED_FIELDS = new Set([
  'model',
  'stream',
  'temperature',
  'top_p',
  'top_k',
  'min_p',
  'seed',
  'stop',
  'frequency_penalty',
  'presence_penalty',
  'repetition_penalty',
  'repeat_penalty',
  'logit_bias',
  'chat_template_kwargs',
])

/** Any field that is neither copied nor listed here is omitted with a warning. */
export interface FieldRules {
  /** Translated by the caller, or without effect on the response. */
  handled: ReadonlySet<string>
  refused: ReadonlySet<string>
}

export const createUnsupportedError = (param: string, description: string) =>
  createFieldError(param, `${description}, which cannot be translated to this upstream's API`)

export const createUnsupportedTypeError = (param: string, type: unknown) =>
  createUnsupportedError(`${param}.type`, `is ${quoteValue(type)}`)

const isSet = (raw: RawJson) => (raw.isArray ? raw.items.length > 0 : Boolean(raw.value))

export function copyCommonFields({ fields, warnings }: TranslationContext, rules: FieldRules): JsonObject {
  const copied: JsonObject = {}
  const omittedNames: string[] = []
  for (const [name, raw] of Object.entries(fields)) {
    if (COPIED_FIELDS.has(name)) copied[name] = omitNull(raw)
    else if (rules.handled.has(name) || !isSet(raw)) continue
    else if (rules.refused.has(name)) throw createUnsupportedError(name, 'is set')
    else omittedNames.push(name)
  }
  if (omittedNames.length)
    warnings.add(`Omitted request fields that this upstream's API lacks: ${quoteValue(omittedNames.join(', '), 200)}.`)
  if (fields.stream?.value === true) copied.stream_options = { include_usage: true }
  return copied
}

export const FOREIGN_REASONING_WARNING = 'Omitted encrypted reasoning that another provider wrote.'
export const HOSTED_HISTORY_WARNING = 'Omitted the calls and results of hosted tools from the history.'
