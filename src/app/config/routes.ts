// Compiles a route's settings into its model targets, rules and checks.
import { resolve } from 'node:path'
import { CommandAllowlist } from '../../core/contract/command-allowlist.js'
import type { RouteRules } from '../../core/contract/contract.js'
import { getErrorMessage } from '../../core/errors.js'
import type { ModelTarget, UpstreamConfig } from '../../core/model/model-client.js'
import { DEFAULT_REASKS } from '../../core/repair/state.js'
import { compileSchema, type Schema } from '../../core/schema/schema.js'
import { findUnknownKeyword, type UnknownKeyword } from '../../core/schema/unknown-keywords.js'
import { compileChecks, type RouteChecks } from './checks.js'
import { type ConfigSource, readSettings, type SettingPath } from './document.js'
import type { ModelTargetSettings, RouteSettings } from './schema.js'

export interface Route {
  readonly name: string
  readonly settings: RouteSettings
  readonly modelTargets: readonly [ModelTarget, ...ModelTarget[]]
  readonly rules: RouteRules
  readonly checks: RouteChecks
  /** Whether the route has rules of its own, beyond the request's. */
  readonly hasRules: boolean
  matchesModel(model: string): boolean
}

interface CompileContext {
  upstreams: ReadonlyMap<string, UpstreamConfig>
  source: ConfigSource
  /** The route's path in the settings. */
  path: SettingPath
  routeName: string
}

/** Matches `*` patterns without a regular expression, so that the time is linear for any model name. */
function matchesGlob(pattern: string, model: string): boolean {
  const [head = '', ...segments] = pattern.split('*')
  const tail = segments.pop()
  if (tail === undefined) return model === head
  let offset = head.length
  for (const segment of segments) {
    const segmentIndex = model.indexOf(segment, offset)
    if (segmentIndex < 0) return false
    offset = segmentIndex + segment.length
  }
  return model.startsWith(head) && model.endsWith(tail) && offset <= model.length - tail.length
}

function describeUnknownKeyword({ keyword, pointer, suggestion }: UnknownKeyword): string {
  const hint = suggestion ? `Did you mean "${suggestion}"?` : 'A property belongs under "properties".'
  return `unknown keyword "${keyword}" at ${pointer}. ${hint} To keep it as an annotation, name it "x-${keyword}".`
}

function loadSchema(schemaOrPath: unknown, { source, path }: CompileContext, relativePath: SettingPath): Schema {
  const createError = (message: string) => source.createConfigError([...path, ...relativePath], message)
  let schema: Schema
  try {
    const file =
      typeof schemaOrPath === 'string' && readSettings(resolve(source.directory, schemaOrPath), { variables: false })
    const rawJson = file ? file.source.getRawJson([]) : source.getRawJson([...path, ...relativePath])
    schema = compileSchema(file ? file.settings : schemaOrPath, { text: rawJson?.text })
  } catch (error) {
    throw createError(getErrorMessage(error))
  }
  if (schema.warnings.length) throw createError(`cannot be compiled: ${schema.warnings.join(' ')}`)
  const unknownKeyword = findUnknownKeyword(schema.source)
  if (unknownKeyword) throw createError(describeUnknownKeyword(unknownKeyword))
  return schema
}

function compileCommands({ commands }: RouteSettings, context: CompileContext): CommandAllowlist | undefined {
  if (!commands) return undefined
  const { allow, name_at, input_at, inputs, feedback } = commands
  const createError = (relativePath: SettingPath, message: string) =>
    context.source.createConfigError([...context.path, 'commands', ...relativePath], message)
  const countWildcards = (pointer = '') => pointer.split('/').filter((segment) => segment === '*').length

  const unlistedName = Object.keys(inputs).find((name) => !allow.includes(name))
  if (unlistedName !== undefined) throw createError(['inputs', unlistedName], 'is not one of the commands in `allow`')
  if (input_at && !name_at) throw createError(['input_at'], 'needs `name_at`')
  if (feedback && !name_at) throw createError(['feedback'], 'needs `name_at`')
  if (name_at && !input_at && Object.keys(inputs).length) throw createError(['inputs'], 'needs `input_at`')
  if (input_at && countWildcards(input_at) !== countWildcards(name_at))
    throw createError(['input_at'], 'needs as many * as `name_at`')

  const schemas = Object.entries(inputs).map(
    ([name, schema]) => [name, loadSchema(schema, context, ['commands', 'inputs', name])] as const,
  )
  return new CommandAllowlist(allow, new Map(schemas), name_at, input_at, feedback)
}

function compileModelTarget(
  settings: Partial<ModelTargetSettings>,
  { upstreams, source, path, routeName }: CompileContext,
  relativePath: SettingPath,
): ModelTarget {
  const names = [...upstreams.keys()]
  const upstream = upstreams.get(settings.upstream ?? names[0] ?? '')
  if (!upstream)
    throw source.createConfigError(
      [...path, ...relativePath, 'upstream'],
      `is not one of the upstreams: ${names.join(', ')}`,
    )
  return {
    id: [routeName, ...relativePath, upstream.name, settings.model].join('/'),
    upstream,
    model: settings.model,
    reasks: settings.reasks ?? DEFAULT_REASKS,
    feedback: settings.feedback ?? 'auto',
    constrain: settings.constrain ?? 'auto',
    failover: settings.failover ?? false,
    attemptMs: settings.attempt_ms,
    maxPerMinute: settings.max_per_minute,
    price: settings.price,
  }
}

function compileJudge({ judge }: RouteSettings, targets: Route['modelTargets'], context: CompileContext): ModelTarget {
  const lastTarget = targets.at(-1) ?? targets[0]
  if (!judge) return { ...lastTarget, reasks: DEFAULT_REASKS, maxPerMinute: undefined }
  const target = compileModelTarget({ upstream: lastTarget.upstream.name, ...judge }, context, ['judge'])
  const matchingTarget = targets.find(({ upstream, model }) => upstream === target.upstream && model === target.model)
  return { ...target, price: target.price ?? matchingTarget?.price, constrain: matchingTarget?.constrain ?? 'auto' }
}

export async function compileRoute(settings: RouteSettings, context: CompileContext): Promise<Route> {
  const [first = {}, ...rest] = settings.ladder
  const targets: Route['modelTargets'] = [
    compileModelTarget(first, context, ['ladder', 0]),
    ...rest.map((target, index) => compileModelTarget(target, context, ['ladder', index + 1])),
  ]
  const rules: RouteRules = {
    schema: settings.schema === undefined ? undefined : loadSchema(settings.schema, context, ['schema']),
    commands: compileCommands(settings, context),
    disabledFixes: new Set(settings.fixes.disable),
    disabledSoftChecks: new Set(settings.soft_checks.disable),
  }
  const judge = compileJudge(settings, targets, context)
  const checks = await compileChecks(settings, judge, context.source, context.path)
  // `escalate_share` never rejects a response, so it is no rule.
  const hasConfidenceRule = settings.confidence && settings.confidence.escalate_share === undefined
  const patterns = [settings.match?.model ?? []].flat()
  return {
    name: settings.name,
    settings,
    modelTargets: targets,
    rules,
    checks,
    hasRules: Boolean(rules.schema || rules.commands || settings.checks.length || hasConfidenceRule),
    matchesModel: (model) => patterns.some((pattern) => matchesGlob(pattern, model)),
  }
}
