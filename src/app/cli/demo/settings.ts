import { COMMANDS, LARGE_MODEL } from './requests.js'

const ladder = [
  { reasks: 2, price: { input: 0.1, output: 0.4 } },
  { model: LARGE_MODEL, reasks: 1, price: { input: 1.25, output: 10 } },
]

/** The demo's configuration, with the scripted model at `url` as its upstream. */
export const buildDemoSettings = (url: string, adminKey: string | undefined) => ({
  server: { admin_key: adminKey },
  redis: process.env.REDIS_URL,
  upstreams: { scripted: { url } },
  routes: [
    { name: 'default', ladder, capture: true },
    {
      name: 'macbeth',
      ladder,
      schema: { type: 'object', required: ['thoughts', 'command'] },
      commands: { allow: COMMANDS, name_at: '/command/name' },
      learn: true,
      capture: true,
    },
    {
      name: 'reviewed',
      ladder,
      checks: [{ name: 'brief', expr: 'size(text) <= 80', feedback: 'Answer in at most 80 characters.' }],
      confidence: { methods: ['new_context'], min: 7, below: 'escalate' },
      capture: true,
    },
    // Relays responses unchanged, as a baseline.
    { name: 'raw', mode: 'observe', capture: true },
  ],
})
