import { isLoopback } from '../../adapters/http/hosts.js'
import { createUpstreamConfig } from '../../adapters/upstream/upstream-config.js'
import { UsageError } from '../../core/errors.js'
import { asObject } from '../../core/json/plain.js'
import type { UpstreamConfig } from '../../core/model/model-client.js'
import { DEFAULT_REASKS } from '../../core/repair/state.js'
import { type ApiKey, compileApiKeys } from './api-keys.js'
import { type ConfigSource, FLAGS_SOURCE, readSettings, validateSettings } from './document.js'
import { compileRoute, type Route } from './routes.js'
import {
  confidenceSchema,
  configSchema,
  createDefaultRouteSettings,
  type RouteSettings,
  type ServerSettings,
  type Settings,
} from './schema.js'

/** From flags and environment variables. Each overrides the file. */
export interface ConfigOverrides {
  config?: string
  upstream?: string
  upstreamApi?: UpstreamConfig['api']
  tools?: UpstreamConfig['tools']
  model?: string
  escalateTo?: string
  escalateUpstream?: string
  escalateShare?: number
  capture?: boolean
  onFailure?: RouteSettings['on_failure']
  host?: string
  port?: number
}

/** A compiled configuration. Immutable: a request keeps the one that it started with. */
export interface Config {
  readonly server: ServerSettings
  readonly redisUrl: string | undefined
  readonly apiKeys: readonly ApiKey[]
  readonly upstreams: readonly UpstreamConfig[]
  readonly routes: readonly Route[]
  readonly defaultRoute: Route
  readonly hasUpstreamKey: boolean
  /** All configured keys, for redaction. */
  readonly secrets: readonly string[]
}

/** Sets the first upstream's `url`. If that is another origin, its key and profile are dropped. */
function overrideUpstreamUrl(settings: unknown, url: string): unknown {
  const upstreams = asObject(asObject(settings).upstreams)
  const [name = 'default', upstream] = Object.entries(upstreams)[0] ?? []
  const { url: previousUrl, timeout_ms } = asObject(upstream)
  const isSameServer = URL.parse(String(previousUrl))?.origin === new URL(url).origin
  const retainedSettings = isSameServer ? asObject(upstream) : { timeout_ms }
  return { ...asObject(settings), upstreams: { ...upstreams, [name]: { ...retainedSettings, url } } }
}

const ESCALATION_UPSTREAM = 'escalation'

function addEscalationUpstream(settings: unknown, url: string): unknown {
  const upstream = { url, api_key: process.env.EMEND_ESCALATE_API_KEY }
  return {
    ...asObject(settings),
    upstreams: { ...asObject(asObject(settings).upstreams), [ESCALATION_UPSTREAM]: upstream },
  }
}

/** `--upstream-api` and `--tools` apply to the first upstream. */
function applyUpstreamOverrides(
  { upstreams }: Settings,
  { upstreamApi, tools }: ConfigOverrides,
): Settings['upstreams'] {
  const [first] = Object.entries(upstreams)
  if (!first) return upstreams
  const [name, upstream] = first
  return { ...upstreams, [name]: { ...upstream, api: upstreamApi ?? upstream.api, tools: tools ?? upstream.tools } }
}

/** Sets `model` wherever the route would send the client's model name to `firstUpstream`. */
function replaceClientModel(route: RouteSettings, model: string, firstUpstream: string | undefined): RouteSettings {
  const setModel = <Target extends NonNullable<RouteSettings['judge']>>(target: Target, upstream = target.upstream) =>
    (upstream ?? firstUpstream) === firstUpstream ? { ...target, model: target.model ?? model } : target
  const { ladder, judge } = route
  return {
    ...route,
    ladder: ladder.map((target) => setModel(target)),
    judge: judge && setModel(judge, judge.upstream ?? ladder.at(-1)?.upstream),
  }
}

/** A route's `min` is binding, so the flag does not replace it. */
const overrideEscalateShare = ({ confidence }: RouteSettings, escalate_share: number) =>
  confidence?.min === undefined ? { ...(confidence ?? confidenceSchema.parse({})), escalate_share } : confidence

function applyRouteOverrides({ routes }: Settings, overrides: ConfigOverrides): RouteSettings[] {
  const { escalateTo, escalateUpstream, escalateShare, onFailure, capture } = overrides
  const allRoutes = routes.some(({ name }) => name === 'default') ? routes : [...routes, createDefaultRouteSettings()]
  return allRoutes.map((route) => {
    const firstTargets = route.ladder.slice(0, 1)
    const escalationTargets = firstTargets.map(({ upstream }) => ({
      upstream: escalateUpstream ? ESCALATION_UPSTREAM : upstream,
      model: escalateTo,
      reasks: DEFAULT_REASKS,
      feedback: 'auto' as const,
      constrain: 'auto' as const,
      failover: false,
    }))
    return {
      ...route,
      on_failure: onFailure ?? route.on_failure,
      capture: capture ?? route.capture,
      confidence: escalateShare === undefined ? route.confidence : overrideEscalateShare(route, escalateShare),
      ladder: escalateTo || escalateUpstream ? [...firstTargets, ...escalationTargets] : route.ladder,
    }
  })
}

export async function compileConfig(
  rawSettings: unknown,
  source: ConfigSource,
  overrides: ConfigOverrides = {},
): Promise<Config> {
  const { upstream, escalateUpstream, model, host, port } = overrides
  const withUpstream = upstream ? overrideUpstreamUrl(rawSettings, upstream) : rawSettings
  const settings = validateSettings(
    configSchema,
    escalateUpstream ? addEscalationUpstream(withUpstream, escalateUpstream) : withUpstream,
    source,
  )
  const server = { ...settings.server, host: host ?? settings.server.host, port: port ?? settings.server.port }
  const upstreams = new Map(
    Object.entries(applyUpstreamOverrides(settings, overrides)).map(([name, upstreamSettings]) => [
      name,
      createUpstreamConfig(name, upstreamSettings),
    ]),
  )

  const routes: Route[] = []
  for (const [index, route] of applyRouteOverrides(settings, overrides).entries()) {
    const path = ['routes', index]
    if (routes.some(({ name }) => name === route.name))
      throw source.createConfigError([...path, 'name'], 'is used twice')
    const routeSettings = model ? replaceClientModel(route, model, Object.keys(settings.upstreams)[0]) : route
    routes.push(await compileRoute(routeSettings, { upstreams, source, path, routeName: route.name }))
  }

  const apiKeys = compileApiKeys(server, routes, source)
  const upstreamKeys = [...upstreams.values()].flatMap(({ secrets }) => secrets)
  const hasUpstreamKey = upstreamKeys.length > 0
  if (hasUpstreamKey && !apiKeys.length && !isLoopback(server.host))
    throw new UsageError(
      `An upstream has an api_key, which anyone who reaches ${server.host} could use. ` +
        'Set server.api_keys, or listen on 127.0.0.1.',
    )
  return {
    server,
    redisUrl: settings.redis,
    apiKeys,
    hasUpstreamKey,
    secrets: [...upstreamKeys, ...apiKeys.map(({ key }) => key), ...(server.admin_key ? [server.admin_key] : [])],
    upstreams: [...upstreams.values()],
    routes,
    defaultRoute: routes.find(({ name }) => name === 'default') as Route,
  }
}

export async function loadConfig(overrides: ConfigOverrides): Promise<Config> {
  if (!overrides.config && !overrides.upstream)
    throw new UsageError('No upstream is configured. Pass --upstream URL or --config FILE, or try `emend demo`.')
  const { settings, source } = overrides.config
    ? readSettings(overrides.config)
    : { settings: {}, source: FLAGS_SOURCE }
  return compileConfig(settings, source, overrides)
}
