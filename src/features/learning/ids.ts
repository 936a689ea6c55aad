// The ids of learned data. They depend only on content, so they are equal across replicas and releases.
import { hash } from 'node:crypto'
import type { Tool } from '../../core/model/choice.js'
import type { ModelTarget } from '../../core/model/model-client.js'
import type { ModelRequest } from '../../core/model/protocol.js'
import type { RouteInfo } from '../../core/repair/request-record.js'
import { memoize } from '../../core/schema/memoize.js'
import type { Schema } from '../../core/schema/schema.js'

export function computeDigest(...parts: unknown[]): string {
  try {
    return hash('sha256', JSON.stringify(parts)).slice(0, 32)
  } catch {
    // A schema that is too deep to serialise is not validated either.
    return 'too deep'
  }
}

// Routes, tool lists and schemas are reused across requests, so their digests are memoized.
const digestSchema = memoize(({ source }: Schema) => computeDigest(source))

const digestTools = memoize((tools: readonly Tool[]) =>
  computeDigest(
    tools.map(({ kind, namespace, name, parameters }) => computeDigest(kind, namespace, name, parameters)).sort(),
  ),
)

const digestRoute = memoize(({ name, rules, settings: { commands, checks } }: RouteInfo) =>
  computeDigest(
    name,
    rules.schema && digestSchema(rules.schema),
    commands && [commands.allow, commands.name_at, commands.input_at].concat(commands.feedback ?? []),
    [...(rules.commands?.inputSchemas ?? [])].map(([command, schema]) => [command, digestSchema(schema)]),
    checks.map((check) => [check.name, check.expr, check.module, check.webhook, check.judge, check.feedback]),
  ),
)

/** Independent of the request's protocol, model and conversation. */
export function computeContractId(route: RouteInfo, { constraints, options }: ModelRequest): string {
  const { tools, toolChoice, allowedToolNames, allowsParallel, format } = constraints
  const parts = [digestTools(tools), toolChoice, allowedToolNames, allowsParallel, format && digestSchema(format)]
  return computeDigest(digestRoute(route), ...parts, options?.value)
}

/** Identifies one model target of one route. */
export const computeModelId = ({ id, model }: ModelTarget, clientModel: string): string =>
  computeDigest(id, model ?? clientModel)
