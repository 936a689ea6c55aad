import { asNumber, asObject } from '../json/plain.js'
import type { ModelResponse, Usage } from './protocol.js'

const CHARACTERS_PER_TOKEN = 4

export const estimateTokens = (size: number): number => Math.ceil(size / CHARACTERS_PER_TOKEN)

export function parseUsage(usage: unknown, inputName: string, outputName: string): Usage | undefined {
  const input = asNumber(asObject(usage)[inputName])
  const output = asNumber(asObject(usage)[outputName]) ?? 0
  return input !== undefined && input >= 0 && output >= 0 && Number.isFinite(input + output)
    ? { input, output }
    : undefined
}

/** For a reply that was cancelled, or whose server did not count. */
export function estimateUsage(requestBytes: number, response: ModelResponse | undefined): Usage {
  let characterCount = 0
  for (const { text, calls } of response?.choices ?? [])
    characterCount += text.length + calls.reduce((sum, call) => sum + call.name.length + call.arguments.length, 0)
  return { input: estimateTokens(requestBytes), output: estimateTokens(characterCount), isEstimated: true }
}

export function sumUsage(calls: readonly { usage?: Usage | undefined }[]): Usage {
  const total = { input: 0, output: 0, isEstimated: false }
  for (const { usage } of calls) {
    total.input += usage?.input ?? 0
    total.output += usage?.output ?? 0
    total.isEstimated ||= usage?.isEstimated ?? false
  }
  return total
}

/** `price` is in dollars a million tokens. */
export const computeCostUsd = (usage: Usage | undefined, price: { input: number; output: number } | undefined) =>
  price && usage && (price.input * usage.input + price.output * usage.output) / 1e6
