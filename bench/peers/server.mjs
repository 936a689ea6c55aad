// Runs a server on a dedicated core, and reads its CPU and memory use from /proc.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'

const TICKS_PER_SECOND = 100
const START_TIMEOUT_MS = 180_000

const readProcFile = (pid, file) => readFileSync(`/proc/${pid}/${file}`, 'utf8')
const sum = (values) => values.reduce((total, value) => total + Number(value), 0)

/** Returns a core, after removing it from the affinity of this process, which runs the clients and the model. */
export function reserveCore() {
  const ranges = /Cpus_allowed_list:\s*(\S+)/.exec(readProcFile('self', 'status'))[1].split(',')
  const [reservedCore, ...otherCores] = ranges.flatMap((range) => {
    const [first, last = first] = range.split('-').map(Number)
    return Array.from({ length: last - first + 1 }, (_, index) => first + index)
  })
  if (!otherCores.length) throw new Error('This benchmark requires at least 2 CPU cores.')
  execFileSync('taskset', ['--all-tasks', '--pid', '--cpu-list', otherCores.join(), String(process.pid)])
  return reservedCore
}

function listProcessTree(pid) {
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => readProcFile(pid, `task/${task}/children`).match(/\d+/g) ?? [],
  )
  return [pid, ...children.flatMap(listProcessTree)]
}

/** User and system time, including that of exited child processes. */
const readCpuTicks = (pid) => sum(readProcFile(pid, 'stat').split(') ').at(-1).split(' ').slice(11, 15))

function isListening(port) {
  const socket = connect(port, '127.0.0.1')
  return once(socket, 'connect').then(
    () => Boolean(socket.destroy()),
    () => false,
  )
}

/** The server inherits only PATH, so the host's keys, proxies and settings do not affect it. */
export async function startServer({ command, env }, port, core) {
  const child = spawn('taskset', ['--cpu-list', core, ...command], {
    env: { PATH: process.env.PATH, NODE_ENV: 'production', ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  })
  const kill = () => {
    if (child.exitCode === null && !child.signalCode)
      for (const pid of listProcessTree(child.pid)) process.kill(Number(pid), 'SIGKILL')
  }
  process.once('exit', kill)
  let stderrTail = ''
  child.stderr.setEncoding('utf8').on('data', (text) => {
    stderrTail = (stderrTail + text).slice(-2000)
  })

  const deadline = Date.now() + START_TIMEOUT_MS
  while (!(await isListening(port))) {
    if (child.exitCode !== null || Date.now() > deadline)
      throw new Error(`${command.join(' ')} did not start:\n${stderrTail}`)
    await sleep(100)
  }
  const readMemoryMib = (field) =>
    sum(listProcessTree(child.pid).map((pid) => readProcFile(pid, 'status').match(`${field}:\\s*(\\d+)`)[1])) / 1024
  return {
    readCpuSeconds: () => sum(listProcessTree(child.pid).map(readCpuTicks)) / TICKS_PER_SECOND,
    readResidentMib: () => readMemoryMib('VmRSS'),
    readPeakMib: () => readMemoryMib('VmHWM'),
    async stop() {
      process.off('exit', kill)
      kill()
      await once(child, 'exit')
    },
  }
}
