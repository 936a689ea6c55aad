// A check that another server decides. It receives the response and the conversation, and none of the client's headers.
import { encodeBasicCredentials } from '../../adapters/http/keys.js'
import { getDispatcher, type ResponseHandler, UpstreamRequest } from '../../adapters/upstream/upstream-request.js'
import { addAbortListener } from '../../core/abort.js'
import { parseStrictJson } from '../../core/contract/json.js'
import { asObject, parseJson } from '../../core/json/plain.js'
import { encodeJson, RawJson } from '../../core/json/raw.js'
import type { CheckContext, CheckResult } from '../../core/repair/state.js'
import { type AsyncEvaluator, parseCheckAnswer } from './check.js'
import { type JsonParser, parseContent, parseMessages, parseToolCalls } from './check-input.js'

const MAX_RESPONSE_BYTES = 2 ** 20

/** JSON is forwarded as text, so that no digit is lost. */
const parseRawJson: JsonParser = (text) => (parseStrictJson(text) === undefined ? undefined : RawJson.fromText(text))

const serializeCheckInput = (context: CheckContext) =>
  encodeJson({
    text: context.choice.text,
    json: parseContent(context, parseRawJson),
    tool_calls: parseToolCalls(context, parseRawJson),
    messages: parseMessages(context, parseRawJson),
  })

/** No error message includes the URL, which may contain a secret. */
function createResponseHandler(resolveResult: (result: CheckResult) => void): ResponseHandler {
  const fail = (description: string) => resolveResult({ result: 'error', errorMessage: `Its webhook ${description}.` })
  const chunks: Buffer[] = []
  let byteCount = 0
  return {
    onHead(status) {
      if (status >= 300) fail(`answered with status ${status}`)
    },
    onData(chunk) {
      byteCount += chunk.length
      if (byteCount > MAX_RESPONSE_BYTES) fail(`answered with over ${MAX_RESPONSE_BYTES} bytes`)
      else chunks.push(chunk)
    },
    onEnd: () => resolveResult(parseCheckAnswer(asObject(parseJson(new TextDecoder().decode(Buffer.concat(chunks)))))),
    onError: ({ code }: Error & { code?: string }) => fail(`gave no answer${code ? ` (${code})` : ''}`),
  }
}

export function createWebhookEvaluator(webhookUrl: string): AsyncEvaluator {
  const url = new URL(webhookUrl)
  const credentials = encodeBasicCredentials(url)
  const headers = { 'content-type': 'application/json', ...(credentials && { authorization: `Basic ${credentials}` }) }
  const target = { origin: url.origin, method: 'POST', path: url.pathname + url.search, headers }
  const dispatcher = getDispatcher(url)

  return async (context, signal) => {
    let request: UpstreamRequest | undefined
    const result = await new Promise<CheckResult>((resolveResult) => {
      addAbortListener(signal, ({ message }) => resolveResult({ result: 'error', errorMessage: message }))
      const requestOptions = { ...target, body: serializeCheckInput(context), headersTimeout: 0, bodyTimeout: 0 }
      request = new UpstreamRequest(dispatcher, requestOptions, createResponseHandler(resolveResult), true)
    })
    request?.abort()
    return result
  }
}
