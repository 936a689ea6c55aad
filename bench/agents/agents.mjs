// Installs Claude Code and Codex, and runs them headless with a new home directory and no traffic except to `origin`.
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { CACHE_DIRECTORY, spawnChild } from '../models/processes.mjs'

const VERSIONS = { '@anthropic-ai/claude-code': '2.1.361', '@openai/codex': '0.182.0' }
const INSTALL_DIRECTORY = join(CACHE_DIRECTORY, `agents-${Object.values(VERSIONS).join('-')}`)
const AGENT_TIMEOUT_MS = 300_000

export function installAgents() {
  const markerPath = join(INSTALL_DIRECTORY, 'installed')
  if (existsSync(markerPath)) return
  console.error(`Installing into ${INSTALL_DIRECTORY}`)
  mkdirSync(INSTALL_DIRECTORY, { recursive: true })
  writeFileSync(join(INSTALL_DIRECTORY, 'package.json'), JSON.stringify({ dependencies: VERSIONS }))
  execFileSync('npm', ['install', '--prefix', INSTALL_DIRECTORY, '--no-audit', '--no-fund'], {
    stdio: ['ignore', 2, 2],
  })
  writeFileSync(markerPath, '')
}

/** `configure` returns the arguments and the environment. `readAnswer` finds the final answer in the JSON events. */
export const AGENTS = {
  claude: {
    configure: ({ origin }) => ({
      args: [
        ...['--print', '--output-format', 'stream-json', '--verbose', '--max-turns', '20'],
        ...['--permission-mode', 'acceptEdits', '--allowedTools=Bash(node check.mjs)'],
      ],
      env: {
        ANTHROPIC_BASE_URL: origin,
        ANTHROPIC_API_KEY: 'unused',
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
        DISABLE_AUTOUPDATER: '1',
        DISABLE_ERROR_REPORTING: '1',
        DISABLE_TELEMETRY: '1',
      },
    }),
    resumeArgs: ['--continue'],
    readAnswer: (events) => events.findLast(({ type }) => type === 'result')?.result,
  },

  codex: {
    configure({ origin, homeDirectory }) {
      const settings = [
        'model_provider = "emend"',
        `model_providers.emend = { name = "emend", base_url = "${origin}/v1" }`,
        'approval_policy = "never"',
        'sandbox_mode = "workspace-write"',
        'check_for_update_on_startup = false',
        'analytics.enabled = false',
        'feedback.enabled = false',
        'otel.metrics_exporter = "none"',
        'features = { apps = false, plugins = false }',
      ]
      mkdirSync(join(homeDirectory, '.codex'), { recursive: true })
      writeFileSync(join(homeDirectory, '.codex/config.toml'), settings.join('\n'))
      return { args: ['exec', '--json', '--skip-git-repo-check'] }
    },
    resumeArgs: ['resume', '--last'],
    readAnswer: (events) => events.findLast(({ item }) => item?.type === 'agent_message')?.item.text,
  },
}

export const parseJsonLines = (lines) =>
  lines
    .split('\n')
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line))

export async function runAgent(name, { args: extraArgs, prompt, origin, homeDirectory, workingDirectory }) {
  const { args, env } = AGENTS[name].configure({ origin, homeDirectory })
  const child = spawnChild(join(INSTALL_DIRECTORY, 'node_modules/.bin', name), [...args, ...extraArgs, prompt], {
    cwd: workingDirectory,
    // The caller's other variables may hold real keys.
    env: { PATH: process.env.PATH, HOME: homeDirectory, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: AGENT_TIMEOUT_MS,
  })
  const [stdout, stderr, [exitCode]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')])
  return { exitCode, output: stdout + stderr, answer: AGENTS[name].readAnswer(parseJsonLines(stdout)) }
}
