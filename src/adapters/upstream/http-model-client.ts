import type { Contract } from '../../core/contract/contract.js'
import type {
  GenerationOptions,
  GenerationResult,
  ModelClient,
  ModelTarget,
  RateLimiter,
} from '../../core/model/model-client.js'
import type { ModelRequest } from '../../core/model/protocol.js'
import { buildConstraintFields } from '../protocols/constraint-fields.js'
import type { ReserveBytes } from './model-call.js'
import { RoutedCall } from './routed-call.js'
import type { ClientInfo } from './upstream.js'
import { getClientModel } from './upstream-attempt.js'
import type { UpstreamRegistry } from './upstream-registry.js'

/** Makes the model calls of one client request. */
export class HttpModelClient implements ModelClient {
  constructor(
    readonly registry: UpstreamRegistry,
    readonly rateLimiter: RateLimiter,
    readonly client: ClientInfo,
    readonly reserveBytes: ReserveBytes,
  ) {}

  isAvailable({ upstream }: ModelTarget): boolean {
    return !this.registry.getUpstream(upstream).circuitBreaker.isInCooldown
  }

  hasCapacity(target: ModelTarget): boolean {
    return this.rateLimiter.hasCapacity(target)
  }

  findConstraint(request: ModelRequest, target: ModelTarget, contract: Contract): 'format' | 'tools' | undefined {
    const { profile } = this.registry.getUpstream(target.upstream)
    if (target.constrain === 'auto' && !profile.enforcesSchemas) return undefined
    const fields = buildConstraintFields(request, contract, profile)
    return fields && (Object.keys(fields).some((name) => !name.startsWith('tool')) ? 'format' : 'tools')
  }

  generateResponse(request: ModelRequest, target: ModelTarget, options: GenerationOptions): Promise<GenerationResult> {
    const { client, reserveBytes } = this
    const upstream = this.registry.getUpstream(target.upstream)
    const model = target.model ?? getClientModel(request, client)
    const primary = client.primaryUpstream && this.registry.getUpstream(client.primaryUpstream)
    this.rateLimiter.recordCall(target)
    return new RoutedCall({ request, target, options, upstream, primary, client, model }, reserveBytes).result
  }
}
