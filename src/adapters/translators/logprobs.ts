// Chat to Chat: asks for log probabilities, sums them, and hides them from a client that did not ask.
import { asArray, asNumber, asObject, parseJson } from '../../core/json/plain.js'
import { RawJson } from '../../core/json/raw.js'
import type { LogprobSum } from '../../core/model/choice.js'
import type { SseEvent, Translator } from '../../core/model/translator.js'
import { chatProtocol } from '../protocols/chat/protocol.js'

export class LogprobsTranslator implements Translator {
  readonly upstreamProtocol = chatProtocol
  readonly warnings = []
  /** By choice index. */
  readonly sums = new Map<number, LogprobSum>()
  /** emend added `logprobs` to the request. */
  isAdded = false

  translateRequest(body: RawJson): RawJson {
    this.isAdded = body.fields.logprobs?.value !== true
    // llama.cpp computes 20 alternatives by default, and no probability at all for 0.
    return this.isAdded ? RawJson.of({ ...body.fields, logprobs: true, top_logprobs: 1 }) : body
  }

  translateResponse(body: RawJson): RawJson {
    const choices = body.fields.choices?.items ?? []
    if (!choices.some(({ fields }) => fields.logprobs?.value)) return body
    for (const [position, { fields }] of choices.entries())
      this.#addTokens(asNumber(fields.index?.value) ?? position, asArray(asObject(fields.logprobs?.value).content))
    if (!this.isAdded) return body
    return RawJson.of({ ...body.fields, choices: choices.map(({ fields }) => ({ ...fields, logprobs: null })) })
  }

  translateEvent(event: SseEvent): readonly SseEvent[] {
    if (!event.data.includes('"logprob"') || parseJson(event.data) === undefined) return [event]
    return [{ ...event, data: this.translateResponse(RawJson.fromText(event.data)).text }]
  }

  finishStream(): readonly SseEvent[] {
    return []
  }

  #addTokens(choiceIndex: number, tokens: readonly unknown[]): void {
    for (const token of tokens) {
      const logprob = asNumber(asObject(token).logprob)
      if (logprob === undefined) continue
      const { total, tokenCount } = this.sums.get(choiceIndex) ?? { total: 0, tokenCount: 0 }
      this.sums.set(choiceIndex, { total: total + Math.min(logprob, 0), tokenCount: tokenCount + 1 })
    }
  }
}
