// The model client and call context of `emend eval`, which runs outside a gateway.
import { MemoryRateLimiter } from '../../adapters/store/memory/rate-limiter.js'
import { HttpModelClient } from '../../adapters/upstream/http-model-client.js'
import { createUpstreamConfig } from '../../adapters/upstream/upstream-config.js'
import { UpstreamRegistry } from '../../adapters/upstream/upstream-registry.js'
import { GatewayError } from '../../core/errors.js'
import type { ModelTarget, UpstreamConfig } from '../../core/model/model-client.js'
import { DEFAULT_REASKS, type ModelCallContext } from '../../core/repair/state.js'
import { MAX_RESPONSE_BYTES } from './client.js'
import type { VariantSettings } from './settings.js'

const registry = new UpstreamRegistry()
const rateLimiter = new MemoryRateLimiter()

type EndpointSettings = Pick<VariantSettings, 'model' | 'api_key' | 'timeout_ms' | 'price'> & { url: string }

export function createModelTarget(name: string, settings: EndpointSettings): ModelTarget {
  const { model, price } = settings
  // An evaluation measures the endpoint as it is, so a refusal of tools is an error.
  const upstream = createUpstreamConfig(name, { ...settings, api: 'chat', tools: 'native' })
  return { id: name, upstream, model, price, reasks: DEFAULT_REASKS, feedback: true, constrain: false, failover: false }
}

function limitResponseSize(_bytes: number, totalBytes: number): void {
  if (totalBytes > MAX_RESPONSE_BYTES) throw new GatewayError('reply_too_large', 'The response is larger than 64 MiB.')
}

export function createCallContext(
  signal: AbortSignal,
  chain?: string,
  primaryUpstream?: UpstreamConfig,
): ModelCallContext {
  const client = { headers: {}, query: '', primaryUpstream, hasUpstreamKey: false, chain }
  return {
    modelClient: new HttpModelClient(registry, rateLimiter, client, limitResponseSize),
    signal,
    auxiliaryAttempts: [],
  }
}
