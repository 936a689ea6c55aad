// POST /v1/messages/count_tokens: relayed, or estimated if the upstream lacks it.
import { editObject } from '../../adapters/protocols/adapt-request.js'
import { estimateInputTokens } from '../../adapters/protocols/messages/estimate-tokens.js'
import { isMissingEndpoint } from '../../adapters/upstream/refusals.js'
import { getEndpointKey, lacksApi } from '../../adapters/upstream/select-api.js'
import type { UpstreamCall } from '../../adapters/upstream/upstream.js'
import { GatewayError } from '../../core/errors.js'
import { asString } from '../../core/json/plain.js'
import { encodeJson } from '../../core/json/raw.js'
import { readBody, scanJsonBody } from '../server/read-body.js'
import type { Gateway } from './gateway.js'
import { forwardRequest } from './relay-request.js'
import type { RequestContext } from './request-context.js'

const COUNT_TOKENS_PATH = '/messages/count_tokens'

export const isCountTokensRequest = ({ url, request }: RequestContext): boolean =>
  request.method === 'POST' && url.path.toLowerCase() === COUNT_TOKENS_PATH

export async function handleCountTokens(context: RequestContext, { upstreams }: Gateway): Promise<void> {
  const body = scanJsonBody(await readBody(context))
  const clientModel = asString(body.fields.model?.value)
  const route = context.selectRoute(clientModel)
  const [{ model, upstream: upstreamConfig }] = route.modelTargets
  const upstream = upstreams.getUpstream(upstreamConfig)
  const client = context.getClientInfo(route)
  const { missingEndpoints } = upstream.capabilities
  const endpointKey = getEndpointKey(COUNT_TOKENS_PATH, upstream, client)

  if (!lacksApi('messages', '/messages', upstream, client) && !missingEndpoints.has(endpointKey)) {
    const call: UpstreamCall = {
      method: 'POST',
      path: COUNT_TOKENS_PATH,
      body: (model ? editObject(body, { model }) : body).bytes,
      api: 'messages',
      clientModel,
      kind: 'relay',
    }
    try {
      return await forwardRequest(context, upstream, call, client)
    } catch (error) {
      if (!(error instanceof GatewayError) || !isMissingEndpoint(error, body.bytes.includes('"file_id"'))) throw error
      missingEndpoints.add(endpointKey)
    }
  }
  const estimate = encodeJson({ input_tokens: estimateInputTokens(body.fields) })
  context.record.outcome = 'unchecked'
  context.sendBody(200, { 'content-type': 'application/json' }, estimate)
}
