// The container's entry point. Selects a command from the environment and runs it in this process, to receive signals.
import { randomBytes } from 'node:crypto'
import { fileURLToPath } from 'node:url'
import { isLoopback } from '../dist/adapters/http/hosts.js'

const { env, argv } = process
const resolvePath = (file) => fileURLToPath(new URL(file, import.meta.url))
const isDemo = !env.EMEND_UPSTREAM && !env.EMEND_CONFIG

/** In a container, "localhost" is the container. EMEND_LOCALHOST is the hostname that replaces it in EMEND_UPSTREAM. */
function rewriteLoopbackUpstream() {
  const url = URL.parse(env.EMEND_UPSTREAM ?? '')
  if (!env.EMEND_LOCALHOST || !url || !isLoopback(url.hostname)) return
  url.hostname = env.EMEND_LOCALHOST
  env.EMEND_UPSTREAM = url.href
}

function useBuiltInConfig() {
  env.EMEND_CONFIG = resolvePath('emend.yaml')
  // The gateway rejects this too, but its error names configuration keys instead of environment variables.
  if (env.EMEND_UPSTREAM_KEY && !env.EMEND_API_KEY) {
    console.error('emend: EMEND_UPSTREAM_KEY is set, so clients must authenticate. Set EMEND_API_KEY.')
    process.exit(2)
  }
  if (env.EMEND_ADMIN_KEY) return
  env.EMEND_ADMIN_KEY = randomBytes(18).toString('base64url')
  console.error(`The key for /inspect, until the next start: ${env.EMEND_ADMIN_KEY} (EMEND_ADMIN_KEY sets your own)`)
}

function prepareGatewayArguments() {
  if (isDemo) return ['demo', '--traffic']
  rewriteLoopbackUpstream()
  if (!env.EMEND_CONFIG) useBuiltInConfig()
  return ['serve']
}

function buildCanaryArguments() {
  const suite = env.CANARY_SUITE || (isDemo && resolvePath('canary.yaml'))
  if (!suite) {
    console.log('No canary runs: the demo is off, and CANARY_SUITE names no suite.')
    process.exit(0)
  }
  const interval = env.CANARY_EVERY || (env.CANARY_SUITE ? '15m' : '1m')
  // The file system is read-only, and Prometheus stores the scores.
  return ['eval', suite, '--every', interval, '--no-history', '--host', env.EMEND_HOST, '--port', env.EMEND_PORT]
}

if (argv.length === 2) argv.push(...prepareGatewayArguments())
else if (argv[2] === 'canary') argv.splice(2, 1, ...buildCanaryArguments())
await import('../dist/app/cli/main.js')
