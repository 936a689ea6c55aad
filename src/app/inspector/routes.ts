// The page at /inspect, and the JSON API under /inspect/api.
import { readFile } from 'node:fs/promises'
import { Readable } from 'node:stream'
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import type { Logger } from 'pino'
import { DEFAULT_STORE_LIMITS, type Store } from '../../adapters/store/store.js'
import { logInternalError } from '../../adapters/telemetry/log.js'
import { GatewayError } from '../../core/errors.js'
import type { Budget } from '../../features/budgets/budget.js'
import { listHints } from '../../features/learning/list-hints.js'
import { computeOwnerId } from '../../features/learning/owner.js'
import type { ApiKey } from '../config/api-keys.js'
import type { Config } from '../config/config.js'
import { authenticateClient, authorizeOrigin, isLocalRequest } from './access.js'
import { RequestQueries, throwStoreUnavailable } from './queries.js'
import type { BudgetSummary, PromptHintSummary, RequestFeed } from './shared/api-types.js'
import { groupChains } from './shared/chains.js'
import { parseFilter } from './shared/filter.js'
import { countViolations } from './shared/violations.js'

/** A reload may replace `config` and `store`, so read them for each request. */
interface InspectorContext {
  readonly config: Config
  readonly store: Store
  readonly log: Logger
  findBudget(apiKey: ApiKey): Budget | undefined
}

const SECURITY_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
}

const ASSET_CONTENT_TYPES = { 'app.js': 'text/javascript', 'style.css': 'text/css', 'icon.svg': 'image/svg+xml' }

const sendFile = async (reply: FastifyReply, name: string, type: string) =>
  reply.type(`${type}; charset=utf-8`).send(await readFile(new URL(`page/${name}`, import.meta.url)))

function registerPageRoutes(app: FastifyInstance, gateway: InspectorContext): void {
  // The page contains no records. An unauthenticated remote client gets it with status 401, to enter the key.
  app.get('/inspect', ({ raw }, reply) => {
    try {
      if (!isLocalRequest(raw)) authenticateClient(raw, gateway.config)
    } catch {
      reply.code(401).header('www-authenticate', 'Bearer')
    }
    return sendFile(reply, 'index.html', 'text/html')
  })
  // The page's links are relative, so that it works under any prefix that a proxy adds.
  app.get('/inspect/', (_request, reply) => reply.redirect('../inspect'))
  for (const [name, type] of Object.entries(ASSET_CONTENT_TYPES))
    app.get(`/inspect/${name}`, (_request, reply) => sendFile(reply, name, type))
}

type ApiHandler = (queries: RequestQueries, query: URLSearchParams, reply: FastifyReply, id: string) => Promise<unknown>

function registerApiRoutes(app: FastifyInstance, gateway: InspectorContext): void {
  const registerRoute = (path: string, handler: ApiHandler) =>
    app.get(`/inspect/api/${path}`, (request: FastifyRequest<{ Params: { '*'?: string } }>, reply) => {
      const queries = new RequestQueries(gateway.store.requestLog, authenticateClient(request.raw, gateway.config))
      return handler(queries, new URL(request.url, 'http://emend').searchParams, reply, request.params['*'] ?? '')
    })
  const listMatchingRequests = async (queries: RequestQueries, query: URLSearchParams) =>
    (await queries.listRequests(parseFilter(query))).requests

  registerRoute('requests', async (queries, query): Promise<RequestFeed> => {
    const routes = gateway.config.routes.map(({ name, settings }) => ({ name, learn: settings.learn }))
    const limits = { count: DEFAULT_STORE_LIMITS.maxLogEntries, ageMs: DEFAULT_STORE_LIMITS.logTtlMs }
    return { ...(await queries.listRequests(parseFilter(query), query.get('after') ?? undefined)), routes, limits }
  })
  registerRoute('requests/*', (queries, _query, _reply, id) => queries.getRequestDetail(id))
  registerRoute('faults', async (queries, query) => ({
    faults: countViolations(await listMatchingRequests(queries, query)),
  }))
  registerRoute('chains', async (queries, query) => ({
    chains: groupChains(await listMatchingRequests(queries, query)),
  }))
  registerRoute('lessons', async ({ owner }): Promise<{ lessons: PromptHintSummary[] }> => {
    return { lessons: await listHints(gateway.store, owner).catch(throwStoreUnavailable) }
  })
  registerRoute('budgets', async ({ owner }): Promise<{ budgets: BudgetSummary[] }> => {
    const budgets = gateway.config.apiKeys
      .filter(({ key }) => owner === undefined || owner === computeOwnerId(key))
      .flatMap((apiKey) => gateway.findBudget(apiKey) ?? [])
    await Promise.all(budgets.map((budget) => budget.refreshSpend()))
    return { budgets: budgets.map(({ name, settings, spentUsd }) => ({ keyName: name, ...settings, spentUsd })) }
  })
  registerRoute('cases', async (queries, query, reply) => {
    const lines = queries.streamEvalCases(await listMatchingRequests(queries, query))
    reply.type('application/jsonl; charset=utf-8').header('content-disposition', 'attachment; filename="cases.jsonl"')
    return Readable.from(lines, { objectMode: false })
  })
}

export function registerInspector(root: FastifyInstance, gateway: InspectorContext): void {
  root.register(async (app) => {
    app.addHook('onRequest', async ({ raw }, reply) => {
      reply.headers(SECURITY_HEADERS)
      authorizeOrigin(raw, gateway.config)
    })
    app.setErrorHandler((thrown, _request, reply) => {
      if (!(thrown instanceof GatewayError)) logInternalError(gateway.log, thrown)
      const error =
        thrown instanceof GatewayError
          ? thrown
          : new GatewayError('internal_error', 'Internal error in the inspector. The log has the stack trace.')
      reply
        .code(error.status)
        .headers({ ...error.options.headers })
        .type('application/json')
        .send({ error: error.toErrorObject() })
    })
    registerPageRoutes(app, gateway)
    registerApiRoutes(app, gateway)
  })
}
