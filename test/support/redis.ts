import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { tmpdir } from 'node:os'
import { Redis } from 'ioredis'
import { findFreePort } from './ports.js'
import { requirePrograms } from './programs.js'

/** Test options: `t.test('name', REQUIRES_REDIS, async (t) => ...)`. */
export const REQUIRES_REDIS = requirePrograms('redis-server')

function spawnRedisServer(port, password) {
  const options = ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '', '--requirepass', password]
  const child = spawn('redis-server', options, { cwd: tmpdir(), stdio: ['ignore', 'pipe', 'ignore'] })
  return new Promise<any>((resolve, reject) => {
    let output = ''
    child.stdout.on('data', (text) => {
      output += text
      if (output.includes('Ready to accept')) resolve(child)
    })
    child.on('error', reject).on('exit', () => reject(new Error(`redis-server did not start: ${output}`)))
  })
}

/** Runs an empty redis-server until the test ends. After `stop`, `start` restarts it on the same port. */
export async function startRedis(t, { password = '' }: any = {}) {
  const port = await findFreePort()
  const url = `redis://${password && `:${encodeURIComponent(password)}@`}127.0.0.1:${port}`
  let child = await spawnRedisServer(port, password)
  t.teardown(() => child.kill('SIGKILL'))
  return {
    url,
    port,
    async runCommand(...command: any[]): Promise<any> {
      const client = new Redis(url, { protocol: 2 })
      return client.call(...(command as [string])).finally(() => client.disconnect())
    },
    suspend: () => child.kill('SIGSTOP'),
    resume: () => child.kill('SIGCONT'),
    async stop() {
      child.kill('SIGKILL')
      await once(child, 'exit')
    },
    async start() {
      child = await spawnRedisServer(port, password)
    },
  }
}
