// The configuration schema. Types, validation and config/emend.schema.json derive from it.
import { z } from 'zod'
import { SOFT_VIOLATION_KINDS } from '../../core/contract/soft-violations.js'
import { FIX_NAMES } from '../../core/fix/names.js'
import { TOOL_MODES } from '../../core/model/model-client.js'
import { API_NAMES, PROFILE_NAMES } from '../../core/model/profile.js'
import { DEFAULT_REASKS, FAILURE_MODES } from '../../core/repair/state.js'
import {
  autoBooleanSchema,
  booleanSchema,
  httpUrlSchema,
  integerSchema,
  millisecondsSchema,
  nameSchema,
  nonEmptyStringSchema,
  numberSchema,
  optionalStringSchema,
  secretSchema,
} from './value-schemas.js'

const MIB = 2 ** 20

const jsonSchema = () =>
  z.union(
    [nonEmptyStringSchema(), z.record(z.string(), z.unknown())],
    'must be a JSON schema, or the path of a schema file',
  )
const pointerSchema = () => z.string().regex(/^\//, 'must be a JSON Pointer, such as /command/name')

const namedKey = z.strictObject({
  name: nameSchema().describe('Appears in metrics and the log, in place of the key.'),
  key: secretSchema(),
  routes: z.array(nameSchema()).min(1).optional().describe('The routes that the key may use. Default: all.'),
  budget: z
    .strictObject({ usd: numberSchema(0), per: z.enum(['hour', 'day', 'month']) })
    .optional()
    .describe('The most that calls to models with a `price` may cost in each period, in UTC.'),
})

const server = z.strictObject({
  host: nonEmptyStringSchema().default('127.0.0.1').describe('The address to listen on.'),
  port: integerSchema(0, 65535).default(8787),
  api_keys: z
    .array(z.union([namedKey, secretSchema()]))
    .default([])
    .describe('Clients must send one of these keys.'),
  admin_key: secretSchema().describe('Allows access to /inspect from non-loopback addresses.'),
  allowed_origins: z.array(httpUrlSchema()).default([]).describe('Web pages that may call emend from a browser.'),
  max_body_bytes: integerSchema(1, 500 * MIB)
    .default(64 * MIB)
    .describe('Maximum request size, after decompression.'),
  max_reply_bytes: integerSchema(1, 500 * MIB)
    .default(64 * MIB)
    .describe('Maximum size of one upstream response.'),
  max_buffered_bytes: integerSchema(1)
    .default(1024 * MIB)
    .describe('Maximum total size of buffered requests and responses; above it, 503.'),
  max_requests: integerSchema(1).default(10_000).describe('Maximum concurrent requests; above it, 503.'),
  send_timeout_ms: millisecondsSchema(1).default(300_000).describe('How long a client may leave a response unread.'),
  unready_ms: millisecondsSchema(0).default(0).describe('After SIGTERM, how long to keep serving while /readyz fails.'),
  drain_ms: millisecondsSchema(0).default(300_000).describe('After SIGTERM, how long running requests may take.'),
  log_level: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
})

/** JavaScript orders integer keys first, which would change which upstream is the first. */
const upstreamName = nameSchema().refine((key) => !/^\d+$/.test(key), 'must not contain only digits')

const upstream = z.strictObject({
  url: httpUrlSchema().describe('The base URL, as an OpenAI client would take it.'),
  api_key: secretSchema().describe("Sent instead of the client's key."),
  timeout_ms: millisecondsSchema().default(600_000).describe('Maximum time without data, before or within a response.'),
  profile: z
    .enum(PROFILE_NAMES)
    .optional()
    .describe('Provider-specific request adaptations. Default: detected from the host name or the responses.'),
  api: z
    .enum(['auto', ...API_NAMES])
    .default('auto')
    .describe("The API to call. auto: the client's, translated where the server lacks it."),
  tools: z
    .enum(TOOL_MODES)
    .default('auto')
    .describe('prompt: describe tools in the system prompt. auto: do so once the server refuses tools.'),
})

const modelFields = {
  upstream: nonEmptyStringSchema().optional().describe('Default: the first upstream.'),
  model: optionalStringSchema().describe("Default: the client's model."),
  price: z
    .strictObject({ input: numberSchema(0), output: numberSchema(0) })
    .optional()
    .describe('US dollars per million tokens.'),
}

const modelTarget = z.strictObject({
  ...modelFields,
  reasks: integerSchema(0, 20).default(DEFAULT_REASKS),
  feedback: autoBooleanSchema().describe(
    'true: repairs show the failed response and its violations. false: they resample.',
  ),
  constrain: autoBooleanSchema().describe('Repairs ask its server to enforce the contract with a grammar.'),
  failover: booleanSchema()
    .default(false)
    .describe('Also called when the previous model is unavailable or its context overflows.'),
  attempt_ms: millisecondsSchema().optional().describe('A longer attempt is cancelled and counts as truncated.'),
  max_per_minute: integerSchema(0).optional().describe('After this many calls in 60 seconds, the model is skipped.'),
})

const commands = z.strictObject({
  allow: z.array(nonEmptyStringSchema()).describe('The only commands and tools that a response may name.'),
  name_at: pointerSchema().optional().describe('JSON Pointer to the command name; * matches each array item.'),
  input_at: pointerSchema().optional().describe("JSON Pointer to the command's input."),
  inputs: z.record(z.string(), jsonSchema()).default({}).describe('A schema for the input of each command.'),
  feedback: nonEmptyStringSchema().optional().describe('Feedback for an unknown command. Default: the allowed names.'),
})

const check = z.strictObject({
  name: nameSchema(),
  expr: nonEmptyStringSchema().optional().describe('A CEL expression over text, json, tool_calls and messages.'),
  module: nonEmptyStringSchema()
    .optional()
    .describe('A JavaScript module whose default export returns { pass, feedback }.'),
  webhook: httpUrlSchema().optional().describe('A URL that returns { pass, feedback }.'),
  judge: nonEmptyStringSchema().optional().describe("A statement that the route's judge must find true."),
  feedback: nonEmptyStringSchema().optional().describe('Feedback sent to the model when the check fails.'),
  level: z.enum(['assert', 'suggest']).default('assert'),
  timeout_ms: millisecondsSchema().optional().describe('Default: 10000 for a module or a webhook, 60000 for a judge.'),
})

export const confidenceSchema = z.strictObject({
  methods: z
    .array(z.enum(['same_context', 'new_context', 'consistency', 'logprobs']))
    .min(1)
    .optional()
    .describe('Default: logprobs with `escalate_share`, new_context with another model as judge, else consistency.'),
  samples: integerSchema(2, 20).default(3).describe('For consistency, the delivered response included.'),
  criteria: booleanSchema().default(false).describe('The new_context judge first writes criteria for the question.'),
  min: numberSchema(0, 10).optional(),
  escalate_share: numberSchema(0, 1).optional().describe('This share of the least confident responses is escalated.'),
  below: z.enum(['escalate', 'error', 'report']).default('escalate').describe('The action for a score below `min`.'),
  timeout_ms: millisecondsSchema().default(120_000).describe('Timeout for scoring one response.'),
})

const route = z.strictObject({
  name: nameSchema(),
  match: z
    .strictObject({
      model: z.union(
        [nonEmptyStringSchema(), z.array(nonEmptyStringSchema())],
        'must be a model name or a list of them',
      ),
    })
    .optional()
    .describe('Model names that select this route; * matches any text.'),
  ladder: z.array(modelTarget).min(1).prefault([{}]).describe('The models to call, in order.'),
  schema: jsonSchema().optional().describe('Applies to every response that has no tool calls.'),
  commands: commands.optional(),
  fixes: z
    .strictObject({ disable: z.array(z.enum(FIX_NAMES)).default([]) })
    .prefault({})
    .describe('Local fixes that this route replaces with a re-ask.'),
  soft_checks: z
    .strictObject({ disable: z.array(z.enum(SOFT_VIOLATION_KINDS)).default([]) })
    .prefault({})
    .describe('Soft violations that cause no re-ask on this route.'),
  checks: z.array(check).default([]),
  judge: z.strictObject(modelFields).optional().describe('Default: the last model on the ladder.'),
  confidence: confidenceSchema.optional(),
  learn: booleanSchema()
    .default(false)
    .describe('Add hints from repaired violations, and skip models that nearly always fail.'),
  mode: z.enum(['enforce', 'observe']).default('enforce').describe('observe: count violations, change nothing.'),
  on_failure: z.enum(FAILURE_MODES).default('auto').describe('auto: an error only if a binding rule is violated.'),
  stream: z
    .enum(['hold', 'live'])
    .default('hold')
    .describe('live: content that has a contract is forwarded immediately.'),
  deadline_ms: millisecondsSchema().default(240_000).describe('Repairs end this long after the request began.'),
  usage: z.enum(['delivered', 'total']).default('delivered').describe('total: `usage` sums every attempt.'),
  capture: booleanSchema().default(false).describe('The inspector stores prompts and responses.'),
})

export const configSchema = z.strictObject({
  $schema: z.string().optional(),
  server: server.prefault({}),
  redis: optionalStringSchema()
    .refine((url) => !url || /^rediss?:\/\//.test(url), 'must be a URL that starts with redis:// or rediss://')
    .refine((url) => !url || URL.canParse(url), 'is not a valid URL. Percent-encode any / ? # or @ in its password')
    .describe('Empty: state stays in memory.'),
  upstreams: z
    .record(upstreamName, upstream)
    .refine((upstreams) => Object.keys(upstreams).length, 'must name at least one upstream'),
  routes: z.array(route).default([]),
})

export const createDefaultRouteSettings = (): RouteSettings => route.parse({ name: 'default' })

export type Settings = z.output<typeof configSchema>
export type ServerSettings = Settings['server']
export type RouteSettings = z.output<typeof route>
export type ModelTargetSettings = z.output<typeof modelTarget>
export type CheckSettings = z.output<typeof check>
