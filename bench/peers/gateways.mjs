// How to install and start each gateway. Each runs as one process in production mode, with its logs discarded.
import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'

const PORTKEY_VERSION = '1.15.2'
const LITELLM_VERSION = '1.108.22'
const ROUTER_VERSION = '2.0.0'

const resolvePath = (path) => resolve(import.meta.dirname, path)
const CACHE_DIRECTORY = resolve(process.env.EMEND_BENCH_CACHE || resolvePath('../../.cache/bench'))
const PORTKEY_DIRECTORY = join(CACHE_DIRECTORY, `portkey-${PORTKEY_VERSION}`)
const LITELLM_DIRECTORY = join(CACHE_DIRECTORY, `litellm-${LITELLM_VERSION}`)
const ROUTER_DIRECTORY = join(CACHE_DIRECTORY, `claude-code-router-${ROUTER_VERSION}`)

function installOnce(directory, install) {
  const markerPath = join(directory, 'installed')
  if (existsSync(markerPath)) return
  console.error(`Installing into ${directory}`)
  mkdirSync(directory, { recursive: true })
  install((program, ...args) => execFileSync(program, args, { cwd: directory, stdio: ['ignore', 2, 2] }))
  writeFileSync(markerPath, '')
}

/** On `blockingWorkloads` the gateway must block an invalid response, which proves that its validation is on. */
export const GATEWAYS = {
  relay: {
    title: 'Bare relay',
    blockingWorkloads: [],
    buildCommand: ({ port, origin }) => ({ command: [process.execPath, resolvePath('relay.mjs'), port, origin] }),
  },

  emend: {
    title: `emend ${JSON.parse(readFileSync(resolvePath('../../package.json'))).version}`,
    blockingWorkloads: ['json', 'agent', 'long', 'stream'],
    buildCommand: ({ port, origin, isTranslated }) => ({
      command: [
        process.execPath,
        resolvePath('../../dist/app/cli/main.js'),
        'serve',
        '--port',
        port,
        // The default, `auto`, delivers an unrepaired call to a non-strict tool.
        '--on-failure',
        'error',
        '--upstream',
        `${origin}/v1`,
        ...(isTranslated ? ['--upstream-api', 'chat'] : []),
      ],
    }),
  },

  portkey: {
    title: `Portkey ${PORTKEY_VERSION}`,
    blockingWorkloads: ['json'],
    install: () =>
      installOnce(PORTKEY_DIRECTORY, (runCommand) => {
        // Its streams break on later versions of its HTTP adapter.
        const manifest = {
          dependencies: { '@portkey-ai/gateway': PORTKEY_VERSION },
          overrides: { '@hono/node-server': '1.13.5' },
        }
        writeFileSync(join(PORTKEY_DIRECTORY, 'package.json'), JSON.stringify(manifest))
        runCommand('npm', 'install', '--prefix', '.', '--ignore-scripts', '--no-audit', '--no-fund')
      }),
    buildCommand({ port, origin, request }) {
      const server = join(PORTKEY_DIRECTORY, 'node_modules/@portkey-ai/gateway/build/start-server.js')
      const schema = request.response_format?.json_schema.schema
      const config = {
        provider: 'openai',
        api_key: 'unused',
        custom_host: `${origin}/v1`,
        // The guardrail reads only `content`, so it would reject every tool call.
        ...(schema && { output_guardrails: [{ 'default.jsonSchema': { schema }, deny: true }] }),
      }
      return {
        command: [process.execPath, '--import', resolvePath('loopback.mjs'), server, `--port=${port}`, '--headless'],
        env: { TRUSTED_CUSTOM_HOSTS: '127.0.0.1' },
        headers: { 'x-portkey-config': JSON.stringify(config) },
      }
    },
  },

  litellm: {
    title: `LiteLLM ${LITELLM_VERSION}`,
    blockingWorkloads: ['json'],
    install: () =>
      installOnce(LITELLM_DIRECTORY, (runCommand) => {
        runCommand('python3', '-m', 'venv', '.')
        runCommand(join(LITELLM_DIRECTORY, 'bin/pip'), 'install', '--quiet', `litellm[proxy]==${LITELLM_VERSION}`)
      }),
    buildCommand({ port, origin, isTranslated }) {
      const key = `sk-${crypto.randomUUID()}`
      const configPath = join(LITELLM_DIRECTORY, 'config.yaml')
      // With the provider `openai`, it would send other APIs to /responses.
      const model = {
        model: isTranslated ? 'hosted_vllm/small' : 'openai/small',
        api_base: `${origin}/v1`,
        api_key: 'unused',
      }
      const config = {
        model_list: [{ model_name: 'small', litellm_params: model }],
        litellm_settings: { enable_json_schema_validation: true, json_logs: true },
      }
      writeFileSync(configPath, JSON.stringify(config))
      return {
        command: [
          join(LITELLM_DIRECTORY, 'bin/litellm'),
          '--config',
          configPath,
          '--host',
          '127.0.0.1',
          '--port',
          port,
        ],
        env: {
          LITELLM_MODE: 'PRODUCTION',
          LITELLM_LOG: 'ERROR',
          LITELLM_MASTER_KEY: key,
          LITELLM_TELEMETRY_DISABLED: 'True',
          // Without these, it downloads both lists at start-up.
          LITELLM_LOCAL_MODEL_COST_MAP: 'True',
          LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: 'True',
        },
        headers: { authorization: `Bearer ${key}` },
      }
    },
  },
}

/** It translates Messages only. */
export const CLAUDE_CODE_ROUTER = {
  title: `claude-code-router ${ROUTER_VERSION}`,
  apis: ['messages'],
  install: () =>
    installOnce(ROUTER_DIRECTORY, (runCommand) =>
      runCommand(
        'npm',
        'install',
        '--prefix',
        '.',
        '--ignore-scripts',
        `@musistudio/claude-code-router@${ROUTER_VERSION}`,
      ),
    ),
  buildCommand({ port, origin }) {
    const home = mkdtempSync(join(ROUTER_DIRECTORY, 'home-'))
    const provider = {
      name: 'mock',
      api_base_url: `${origin}/v1/chat/completions`,
      api_key: 'unused',
      models: ['small'],
    }
    const config = {
      HOST: '127.0.0.1',
      PORT: port,
      LOG: false,
      Providers: [provider],
      Router: { default: 'mock,small' },
    }
    mkdirSync(join(home, '.claude-code-router'))
    writeFileSync(join(home, '.claude-code-router/config.json'), JSON.stringify(config))
    const cli = join(ROUTER_DIRECTORY, 'node_modules/@musistudio/claude-code-router/dist/cli.js')
    return { command: [process.execPath, cli, 'start'], env: { HOME: home } }
  },
}
