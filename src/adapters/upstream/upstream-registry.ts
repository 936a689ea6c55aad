import type { UpstreamConfig } from '../../core/model/model-client.js'
import { UpstreamCapabilities } from './capabilities.js'
import { CircuitBreaker } from './circuit-breaker.js'
import { Upstream } from './upstream.js'

const getStateKey = ({ name, url }: UpstreamConfig) => `${name} ${url}`

/** Owns the mutable state of upstreams. It is keyed by name and URL, so it survives a configuration reload. */
export class UpstreamRegistry {
  readonly #upstreams = new WeakMap<UpstreamConfig, Upstream>()
  readonly #states = new Map<string, { circuitBreaker: CircuitBreaker; capabilities: UpstreamCapabilities }>()

  getUpstream(config: UpstreamConfig): Upstream {
    let upstream = this.#upstreams.get(config)
    if (!upstream) {
      const key = getStateKey(config)
      const state = this.#states.get(key) ?? {
        circuitBreaker: new CircuitBreaker(),
        capabilities: new UpstreamCapabilities(),
      }
      upstream = new Upstream(config, state.circuitBreaker, state.capabilities)
      this.#states.set(key, state)
      this.#upstreams.set(config, upstream)
    }
    return upstream
  }

  /** Drops the state of upstreams that are not in `configs`. */
  retainUpstreams(configs: readonly UpstreamConfig[]): void {
    const keys = configs.map(getStateKey)
    for (const key of this.#states.keys()) if (!keys.includes(key)) this.#states.delete(key)
  }
}
