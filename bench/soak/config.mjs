import { fileURLToPath } from 'node:url'
import { buildSchema, COMMANDS } from './scenarios.mjs'

/** How long a stalled upstream delays a request. */
const UPSTREAM_TIMEOUT_MS = 3000

const buildLadder = (failover = false) => [
  { upstream: 'small', reasks: 1 },
  { upstream: 'large', model: 'large', reasks: 1, failover, max_per_minute: 10 ** 9, price: { input: 1, output: 4 } },
]

/** `revision` changes a schema and an expression, so that each reload compiles something new. */
export function buildConfig({ upstream, redis, mode, revision }) {
  const buildUpstreamEntry = (name) => [name, { url: `${upstream}/${name}/v1`, timeout_ms: UPSTREAM_TIMEOUT_MS }]
  const input = { ...buildSchema('paid'), description: `Revision ${revision}` }
  const routes = [
    { name: 'plain' },
    { name: 'translated', ladder: [{ upstream: 'chatOnly', reasks: 1 }, buildLadder()[1]] },
    {
      name: 'commands',
      ladder: buildLadder(true),
      commands: { allow: COMMANDS, name_at: '/command/name', input_at: '/command/input', inputs: { book: input } },
    },
    { name: 'learning', learn: true, capture: true },
    {
      name: 'checked',
      checks: [
        {
          name: 'expression',
          expr: `(size(tool_calls) > 0 ? tool_calls[0].arguments.seats : json.seats) in [1, 2, 3, 4, 5, 6, 8, 9, ${100 + revision}]`,
        },
        { name: 'module', module: fileURLToPath(new URL('seats-check.mjs', import.meta.url)) },
      ],
    },
    {
      name: 'judged',
      judge: { upstream: 'judge', model: 'judge' },
      checks: [
        { name: 'webhook', webhook: `${upstream}/webhook` },
        { name: 'judge', judge: 'The party fits in one cabin.' },
      ],
      confidence: { methods: ['new_context'], min: 5 },
    },
  ]
  return JSON.stringify({
    redis,
    upstreams: {
      ...Object.fromEntries(['small', 'large', 'judge'].map(buildUpstreamEntry)),
      chatOnly: { ...buildUpstreamEntry('small')[1], api: 'chat' },
    },
    routes: routes.map((route) => ({ ladder: buildLadder(), mode, ...route })),
  })
}
