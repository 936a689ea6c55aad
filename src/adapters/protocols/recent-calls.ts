// Reads the calls since the last user message from the end of a request's history, without decoding the rest.
import { asString } from '../../core/json/plain.js'
import type { RawJson } from '../../core/json/raw.js'
import { iterateItemsInReverse } from '../../core/json/reverse-items.js'
import type { PastCall } from '../../core/model/choice.js'
import { getContentText } from './request-fields.js'

type Fields = RawJson['fields']

const REMINDER_OPENER = '<system-reminder>'

/** Agents add reminders to user turns and to tool results. The user did not write them. */
const isReminder = (text: string) =>
  text.trimStart().startsWith(REMINDER_OPENER) && /<\/system-reminder>\s*$/.test(text)

function removeReminders(text: string): string {
  const index = text.indexOf(REMINDER_OPENER)
  return (index >= 0 && isReminder(text.slice(index)) ? text.slice(0, index) : text).trimEnd()
}

/** A comparable form of a result. Cache breakpoints move between requests, so they are omitted. */
function normalizeResult(result: RawJson): string {
  const blocks = result.isArray ? result.items : []
  const mediaTexts = blocks.flatMap(({ fields }) =>
    fields.text ? [] : Object.entries(fields).map(([key, field]) => (key === 'cache_control' ? '' : field.text)),
  )
  return result.isObject ? result.text : removeReminders(getContentText(result.value)) + mediaTexts.join('')
}

/** Results that await their calls, latest first. Some servers reuse ids or send none, so each result is used once. */
class PendingResults {
  readonly #results = new Map<unknown, (RawJson | undefined)[]>()

  addResult(id: RawJson | undefined, result: RawJson | undefined): void {
    const results = this.#results.get(id?.text)
    if (results) results.push(result)
    else this.#results.set(id?.text, [result])
  }

  createPastCall(id: RawJson | undefined, fields: Fields = {}): PastCall {
    const result = this.#results.get(id?.text)?.shift()
    const input = fields.arguments ?? fields.input
    return {
      name: asString(fields.name?.value),
      getArguments: () => (input?.isObject ? input.text : asString(input?.value)),
      getResult: () => result && normalizeResult(result),
    }
  }
}

export function* iterateChatCalls(messages: RawJson | undefined): Generator<PastCall, undefined> {
  const results = new PendingResults()
  for (const { fields } of iterateItemsInReverse(messages)) {
    const role = fields.role?.value
    if (role === 'user') return
    if (role === 'tool' || role === 'function') results.addResult(fields.tool_call_id, fields.content)
    else if (fields.tool_calls?.items.length)
      for (const { fields: call } of fields.tool_calls.items.toReversed())
        yield results.createPastCall(call.id, (call.function ?? call.custom)?.fields)
    else if (fields.function_call?.isObject) yield results.createPastCall(undefined, fields.function_call.fields)
  }
}

export function* iterateResponsesCalls(input: RawJson | undefined): Generator<PastCall, undefined> {
  const results = new PendingResults()
  for (const { fields } of iterateItemsInReverse(input)) {
    if (fields.role?.value === 'user') return
    const type = asString(fields.type?.value)
    if (type.endsWith('_call_output')) results.addResult(fields.call_id, fields.output)
    else if (type.endsWith('_call')) yield results.createPastCall(fields.call_id, fields)
  }
}

export function* iterateMessagesCalls(messages: RawJson | undefined): Generator<PastCall, undefined> {
  const results = new PendingResults()
  for (const message of iterateItemsInReverse(messages)) {
    const { role, content } = message.fields
    const isUserTurn = role?.value === 'user'
    if (isUserTurn && !content?.isArray && !isReminder(asString(content?.value))) return
    for (const { fields } of content?.items.toReversed() ?? []) {
      const type = fields.type?.value
      if (type === 'tool_use') yield results.createPastCall(fields.id, fields)
      else if (type === 'tool_result') results.addResult(fields.tool_use_id, fields.content ?? fields.type)
      else if (isUserTurn && !isReminder(asString(fields.text?.value))) return
    }
  }
}
