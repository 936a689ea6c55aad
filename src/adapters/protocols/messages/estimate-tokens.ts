import { asObject, asString } from '../../../core/json/plain.js'
import type { RawJson } from '../../../core/json/raw.js'
import { estimateTokens } from '../../../core/model/usage.js'
import { createFieldError } from '../request-fields.js'

/** About what Anthropic counts for an image of the largest size. The length of base64 data says little. */
const ATTACHMENT_TOKENS = 1600

export function estimateInputTokens({ system, messages, tools }: RawJson['fields']): number {
  if (!messages?.isArray) throw createFieldError('messages', 'must be an array')
  let attachmentCount = 0
  const prompt = JSON.stringify([system?.value, messages.value], (key, value) => {
    const isAttachment = key === 'source' && ['base64', 'url', 'file'].includes(asString(asObject(value).type))
    if (isAttachment) attachmentCount++
    return isAttachment || key === 'signature' || key === 'cache_control' ? undefined : value
  })
  const byteCount = Buffer.byteLength(prompt) + (tools?.size ?? 0)
  return estimateTokens(byteCount) + attachmentCount * ATTACHMENT_TOKENS
}
