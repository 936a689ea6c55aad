#!/usr/bin/env node
// Commands are imported lazily, so that each loads only its own dependencies.
import { createRequire } from 'node:module'
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander'
import { getErrorMessage, UsageError } from '../../core/errors.js'
import { TOOL_MODES } from '../../core/model/model-client.js'
import { API_NAMES } from '../../core/model/profile.js'
import type { ConfigOverrides } from '../config/config.js'
import type { EvalOptions } from './eval.js'

const { version, description } = createRequire(import.meta.url)('../../../package.json') as Record<string, string>

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError('Use a number from 0 to 65535.')
  return Number(text)
}

function parseUrl(text: string): string {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text))
    throw new InvalidArgumentError('Use a URL such as http://localhost:11434/v1.')
  return text
}

function parseEscalationModel(text: string): string {
  if (/^https?:\/\//i.test(text))
    throw new InvalidArgumentError('That is a URL. Pass it as --escalate-upstream, and a model name as --escalate-to.')
  return text
}

function parseShare(text: string): number {
  const share = Number(text)
  if (!(share >= 0 && share <= 1)) throw new InvalidArgumentError('Use a number from 0 to 1, such as 0.2.')
  return share
}

function parseCount(text: string): number {
  if (!/^[1-9]\d{0,3}$/.test(text)) throw new InvalidArgumentError('Use an integer from 1 to 9999.')
  return Number(text)
}

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }

function parsePeriodMs(text: string): number {
  const [, amount, unit = ''] = /^([\d.]+) ?([smhd])$/i.exec(text) ?? []
  const ms = Number(amount) * (UNIT_MS[unit.toLowerCase()] ?? 0)
  if (!(ms > 0 && ms < 2 ** 31)) throw new InvalidArgumentError('Use a duration such as 30s, 15m, 6h or 1d, up to 24d.')
  return ms
}

/** Creates an option that also reads an environment variable: `--on-failure` reads EMEND_ON_FAILURE. */
const createEnvOption = (flags: string, help: string) =>
  new Option(flags, help).env(`EMEND_${flags.slice(2).replace(/ .*/, '').replaceAll('-', '_').toUpperCase()}`)

const addListenOptions = (command: Command) =>
  command
    .addOption(createEnvOption('--host <address>', 'the address to listen on (default: 127.0.0.1)'))
    .addOption(createEnvOption('--port <number>', 'the port to listen on (default: 8787)').argParser(parsePort))

const addServeOptions = (command: Command) =>
  addListenOptions(
    command
      .addOption(createEnvOption('--upstream <url>', 'the base URL of an OpenAI-compatible server').argParser(parseUrl))
      .addOption(createEnvOption('--upstream-api <api>', 'the API in which to call it').choices(['auto', ...API_NAMES]))
      .addOption(createEnvOption('--model <name>', "the model to call, in place of the client's"))
      .addOption(createEnvOption('--tools <mode>', 'prompt: for a model without tool support').choices(TOOL_MODES))
      .addOption(
        createEnvOption('--escalate-to <model>', 'a stronger model, for when re-asks fail').argParser(
          parseEscalationModel,
        ),
      )
      .addOption(
        createEnvOption('--escalate-upstream <url>', 'its server, with the key in EMEND_ESCALATE_API_KEY').argParser(
          parseUrl,
        ),
      )
      .addOption(
        createEnvOption(
          '--escalate-share <share>',
          'also send it the least confident responses, such as 0.2',
        ).argParser(parseShare),
      )
      .addOption(createEnvOption('--capture', 'keep prompts and responses for the inspector'))
      .addOption(
        createEnvOption('--on-failure <mode>', 'the response when every attempt fails').choices([
          'auto',
          'error',
          'return_last',
        ]),
      )
      .addOption(createEnvOption('--config <file>', 'a YAML or JSON configuration')),
  )

const runServe = async (options: ConfigOverrides) => (await import('./serve.js')).runServeCommand(options)
const runDemo = async (options: ConfigOverrides) => (await import('./demo.js')).runDemoCommand(options)

const program = new Command('emend')
  .description(
    `${description}. With no command, it serves if --upstream or --config is set, and otherwise runs the demo.`,
  )
  .version(version ?? '')
  .enablePositionalOptions()
  .helpCommand(true)
  .exitOverride()

addServeOptions(program.command('serve').description('run the gateway')).action(runServe)

program
  .command('check')
  .description('validate a configuration and print its routes')
  .argument('<file>')
  .action(async (file: string) => (await import('./check.js')).runCheckCommand(file))

addListenOptions(program.command('demo').description('watch the gateway repair a scripted model, then try it'))
  .option('--traffic', 'keep sending it requests, for dashboards')
  .action(runDemo)

program
  .command('eval')
  .description('score answers against ground truth')
  .argument('<suite>', 'a YAML or JSON file that names a target and its cases')
  .option('--repeat <n>', 'run each case this many times, for its true failure rate', parseCount)
  .option('--concurrency <n>', 'cases in progress at once (default: 4)', parseCount)
  .option('--json', 'print the results as one JSON object')
  .option('--report <file>', 'write an HTML report')
  .option('--history <file>', 'the history file (default: next to the suite)')
  .option('--no-history', 'do not read or write a history file')
  .option('--resume', 'reuse the scored results of the latest run, and run the rest')
  .option('--every <time>', 'repeat as a canary, such as every 15m, and serve /metrics', parsePeriodMs)
  .addOption(createEnvOption('--host <address>', 'with --every, the address to listen on').default('127.0.0.1'))
  .addOption(
    createEnvOption('--port <number>', 'with --every, the port to listen on').argParser(parsePort).default(8788),
  )
  .action(async (suite: string, options: EvalOptions) => (await import('./eval.js')).runEvalCommand(suite, options))

addServeOptions(program)
  .allowExcessArguments()
  .action((options: ConfigOverrides, { args: [commandName] }: Command) => {
    if (commandName) throw new UsageError(`Unknown command "${commandName}". See emend --help.`)
    if (options.upstream || options.config) return runServe(options)
    console.log('No upstream or configuration is set, so this is the demo. For real use: emend serve --upstream URL\n')
    return runDemo(options)
  })

// Treat empty variables as unset, because Compose files and shells pass unset variables as empty strings.
for (const [name, value] of Object.entries(process.env))
  if (name.startsWith('EMEND_') && !value) delete process.env[name]
// commander reads any value of a boolean option's variable as true.
if (/^(0|false|no|off)$/i.test(process.env.EMEND_CAPTURE ?? '')) delete process.env.EMEND_CAPTURE

// Ignore EPIPE from a reader such as `head`, so that the command finishes with its own exit code.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error
})

try {
  await program.parseAsync()
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode && 2)
  console.error(`emend: ${getErrorMessage(error)}`)
  process.exit(error instanceof UsageError ? 2 : 1)
}
