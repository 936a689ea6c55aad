// Starts the processes of a run on first use, and kills them on exit.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, openSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import '../../test/register.mjs'

const { findFreePort } = await import('../../test/support/ports.js')

export const ROOT = resolve(import.meta.dirname, '../..')
export const CLI_PATH = join(ROOT, 'dist/app/cli/main.js')
export const CACHE_DIRECTORY = resolve(process.env.EMEND_BENCH_CACHE ?? join(ROOT, '.cache'))

const TINY = 'HuggingFaceTB/SmolLM2-360M-Instruct'
const WEAK = 'ibm-granite/granite-4.0-350m'
const STRONG = 'HuggingFaceTB/SmolLM3-3B'
export const MODELS = {
  weak: { model: WEAK, port: 18401 },
  strong: { model: STRONG, port: 18402 },
  'weak-grammar': { model: WEAK, port: 18403, hasGrammar: true },
  'strong-grammar': { model: STRONG, port: 18404, hasGrammar: true },
  tiny: { model: TINY, port: 18406 },
  'tiny-grammar': { model: TINY, port: 18407, hasGrammar: true },
}
const SERVER_FLAGS = '--flash-attn on --parallel 4 --ctx-size 16384 --cache-ram 3000'.split(' ')
const PEER_PACKAGES = ['instructor==1.18.0', 'forge-guardrails==0.10.0']

const children = new Set()
process.on('exit', () => {
  for (const child of children) child.kill()
})
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))

const isReady = (url) =>
  fetch(url).then(
    ({ status }) => status !== 503,
    () => false,
  )

export function spawnChild(command, args, options) {
  const child = spawn(command, args, options)
  children.add(child)
  return child.on('exit', () => children.delete(child))
}

/** `buildCommand` returns the command line for a port. Resolves once the server is ready. */
export async function startServer(name, buildCommand, { port, env } = {}) {
  const listenPort = port ?? (await findFreePort())
  const [command, ...args] = buildCommand(String(listenPort))
  mkdirSync(join(CACHE_DIRECTORY, 'logs'), { recursive: true })
  const logPath = join(CACHE_DIRECTORY, 'logs', `${name}.log`)
  const output = openSync(logPath, 'w')
  const child = spawnChild(command, args, { stdio: ['ignore', output, output], env: { ...process.env, ...env } })
  while (!(await isReady(`http://127.0.0.1:${listenPort}/health`))) {
    if (!children.has(child)) throw new Error(`${name} did not start: see ${logPath}`)
    await sleep(200)
  }
  return { url: `http://127.0.0.1:${listenPort}/v1`, logPath, stop: () => child.kill() && once(child, 'exit') }
}

/** Reuses a running server, which preserves its prompt cache between runs. */
async function startModel(name) {
  const { model, port, hasGrammar } = MODELS[name]
  const url = `http://127.0.0.1:${port}/v1`
  const flags = [...SERVER_FLAGS, ...(hasGrammar ? [] : ['--skip-chat-parsing'])]
  if (!(await isReady(`${url}/models`)))
    await startServer(name, (listenPort) => [join(ROOT, 'bench/local-model.sh'), model, listenPort, ...flags], { port })
  const { data } = await (await fetch(`${url}/models`)).json()
  if (data?.[0]?.id !== model) throw new Error(`Port ${port} is in use by a server that does not serve ${model}.`)
  return url
}

const models = new Map()
export function serveModel(name) {
  if (!models.has(name)) models.set(name, startModel(name))
  return models.get(name)
}

export const serveEmend = (config, env) =>
  startServer('emend', (port) => [process.execPath, CLI_PATH, 'serve', '--config', config, '--port', port], { env })

/** Returns the path of the peers' Python. forge requires 3.12, which local-model.sh installs. */
async function installPeers() {
  const directory = join(CACHE_DIRECTORY, 'peers')
  const python = join(directory, 'bin/python')
  if (existsSync(join(directory, '.complete'))) return python
  await serveModel('weak')
  execFileSync(join(CACHE_DIRECTORY, 'python/bin/python'), ['-m', 'venv', directory], { stdio: 'inherit' })
  execFileSync(python, ['-m', 'pip', 'install', '--quiet', ...PEER_PACKAGES], { stdio: 'inherit' })
  writeFileSync(join(directory, '.complete'), '')
  return python
}

export async function serveInstructor(upstream, retries) {
  const python = await installPeers()
  const script = join(import.meta.dirname, 'serve_instructor.py')
  return startServer('instructor', (port) => [python, script, upstream, port, String(retries)])
}

export async function serveForge(upstream, retries) {
  const python = await installPeers()
  const flags = ['--backend-url', upstream, '--max-retries', String(retries), '--backend-timeout', '3600']
  return startServer('forge', (port) => [python, '-m', 'forge.proxy', ...flags, '--no-serialize', '--port', port])
}
