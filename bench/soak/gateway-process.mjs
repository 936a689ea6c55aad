// Runs `emend serve` in a child process.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

export const CLI_PATH = fileURLToPath(new URL('../../dist/app/cli/main.js', import.meta.url))
export const MIB = 2 ** 20

/** Resolves once it listens. `onLine` receives its stdout and stderr. `sampleMemory` requires `hasMemoryProbe`. */
export async function spawnGateway(args, { cliPath = CLI_PATH, hasMemoryProbe = false, onLine = () => {} } = {}) {
  const probeArgs = hasMemoryProbe ? ['--expose-gc', '--import', new URL('memory-probe.mjs', import.meta.url).href] : []
  const child = spawn(process.execPath, [...probeArgs, cliPath, 'serve', '--port', '0', ...args], {
    env: {},
    stdio: ['ignore', 'pipe', 'pipe', hasMemoryProbe ? 'ipc' : 'ignore'],
  })
  const exited = once(child, 'close').then(([code, signal]) => code ?? signal)
  const url = await new Promise((resolve, reject) => {
    let startupOutput = ''
    const handleLine = (line) => {
      if (startupOutput === undefined) return onLine(line)
      startupOutput += line
      if (!line.includes('emend is listening')) return
      startupOutput = undefined
      resolve(JSON.parse(line).url)
    }
    for (const input of [child.stdout, child.stderr]) createInterface({ input }).on('line', handleLine)
    exited.then(() => reject(new Error(`emend did not start: ${startupOutput}`)))
  })
  return {
    url,
    child,
    exited,
    async sampleMemory() {
      child.send('memory')
      return (await once(child, 'message'))[0]
    },
    /** Returns a function that sums a metric's samples with `label`, such as `outcome="fixed"`. */
    async scrapeMetrics() {
      const lines = (await (await fetch(`${url}/metrics`)).text()).split('\n')
      return (name, label = '') =>
        lines
          .filter((line) => line.split(/[{ ]/, 1)[0] === name && line.includes(label))
          .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
    },
  }
}
