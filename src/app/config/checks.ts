// Compiles a route's checks. The CEL library and the worker code are imported on first use.
import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { getErrorMessage } from '../../core/errors.js'
import type { RawJson } from '../../core/json/raw.js'
import type { ModelTarget } from '../../core/model/model-client.js'
import type { Check, CheckStages } from '../../core/repair/state.js'
import { type AsyncEvaluator, addTimeout } from '../../features/checks/check.js'
import { createJudgeEvaluator } from '../../features/checks/judge-check.js'
import type { ModuleCheck } from '../../features/checks/module.js'
import { createWebhookEvaluator } from '../../features/checks/webhook.js'
import { createConfidenceCheck, selectMethods } from '../../features/confidence/confidence-check.js'
import type { ConfigSource, SettingPath } from './document.js'
import type { CheckSettings, RouteSettings } from './schema.js'

export interface RouteChecks {
  readonly expressions: readonly Check[]
  /** Cheapest first: modules, then webhooks and judges, then confidence. */
  readonly asyncStages: CheckStages
  readonly confidence: Check | undefined
}

const CHECK_KINDS = ['expr', 'module', 'webhook', 'judge'] as const
type CheckKind = (typeof CHECK_KINDS)[number]
const DEFAULT_TIMEOUT_MS = { module: 10_000, webhook: 10_000, judge: 60_000 }

/** The routes of one loaded configuration share each module and its worker. */
const modulesBySource = new WeakMap<ConfigSource, Map<string, ModuleCheck>>()

async function loadModule(modulePath: string, source: ConfigSource): Promise<AsyncEvaluator> {
  const file = resolve(source.directory, modulePath)
  if (!existsSync(file)) throw new Error(`there is no file ${file}`)
  const modules = modulesBySource.get(source) ?? new Map<string, ModuleCheck>()
  const module = modules.get(file) ?? (await (await import('../../features/checks/module.js')).ModuleCheck.load(file))
  modulesBySource.set(source, modules.set(file, module))
  return (context, signal) => module.evaluateChoice(context, signal)
}

async function compileCheck(
  kind: CheckKind,
  settings: CheckSettings,
  judge: ModelTarget,
  source: ConfigSource,
): Promise<Check> {
  const { name, level, feedback, timeout_ms, [kind]: definition = '' } = settings
  const requirement = feedback ?? (kind === 'judge' ? `This must be true: ${definition}` : undefined)
  const metadata = { name, level, isFromRequest: false, requirement }
  if (kind === 'expr')
    return (await import('../../features/checks/cel/expression.js')).compileExpression(definition, metadata)

  const timeoutMs = timeout_ms ?? DEFAULT_TIMEOUT_MS[kind]
  const evaluate = await {
    module: () => loadModule(definition, source),
    webhook: () => createWebhookEvaluator(definition),
    judge: () => createJudgeEvaluator(definition, judge, timeoutMs),
  }[kind]()
  return { ...metadata, readsContent: true, evaluateChoice: addTimeout(evaluate, timeoutMs, kind !== 'module') }
}

/** The methods of a route that has `confidence`. */
export const getConfidenceMethods = ({ confidence, judge, ladder }: RouteSettings) =>
  confidence ? selectMethods(confidence, !judge && ladder.length < 2) : []

function compileConfidence(settings: RouteSettings, judge: ModelTarget, source: ConfigSource, routePath: SettingPath) {
  const { confidence, ladder } = settings
  if (confidence?.escalate_share !== undefined) {
    const createError = (message: string) =>
      source.createConfigError([...routePath, 'confidence', 'escalate_share'], message)
    if (confidence.min !== undefined) throw createError('is an alternative to `min`. Set only one of them.')
    if (ladder.length < 2) throw createError('needs a stronger model: a second entry in `ladder`, or --escalate-to')
  }
  return confidence && createConfidenceCheck(confidence, getConfidenceMethods(settings), judge)
}

export async function compileChecks(
  routeSettings: RouteSettings,
  judge: ModelTarget,
  source: ConfigSource,
  routePath: SettingPath,
): Promise<RouteChecks> {
  const { checks } = routeSettings
  const remoteChecks: Check[] = []
  const groups: Record<CheckKind, Check[]> = { expr: [], module: [], webhook: remoteChecks, judge: remoteChecks }
  for (const [index, settings] of checks.entries()) {
    const createError = (relativePath: SettingPath, message: string) =>
      source.createConfigError([...routePath, 'checks', index, ...relativePath], message)
    const [kind, secondKind] = CHECK_KINDS.filter((key) => settings[key] !== undefined)
    if (!kind || secondKind)
      throw createError(secondKind ? [secondKind] : [], `a check needs exactly one of ${CHECK_KINDS.join(', ')}`)
    if (checks.findIndex(({ name }) => name === settings.name) < index) throw createError(['name'], 'is used twice')
    if (kind === 'expr' && settings.timeout_ms) throw createError(['timeout_ms'], 'does not apply to an expression')
    try {
      groups[kind].push(await compileCheck(kind, settings, judge, source))
    } catch (error) {
      throw createError(
        [kind],
        `${kind === 'expr' ? 'cannot be compiled,' : 'cannot be loaded:'} ${getErrorMessage(error)}`,
      )
    }
  }
  const confidenceCheck = compileConfidence(routeSettings, judge, source, routePath)
  const asyncStages = [groups.module, remoteChecks, confidenceCheck ? [confidenceCheck] : []].filter(
    (stage) => stage.length,
  )
  return { expressions: groups.expr, asyncStages, confidence: confidenceCheck }
}

let requestChecksModule: Promise<typeof import('./request-checks.js')> | undefined

/** The checks in a request's `emend` field. */
export async function loadRequestChecks(options: RawJson): Promise<readonly Check[]> {
  requestChecksModule ??= import('./request-checks.js')
  return (await requestChecksModule).parseRequestChecks(options)
}
