// Loads a suite and the files that it references. Reports every configuration error before any request is sent.
import { basename, resolve } from 'node:path'
import { createRedactor } from '../../adapters/http/redact.js'
import { getErrorMessage, UsageError } from '../../core/errors.js'
import { type ConfigSource, readSettings, type SettingPath, validateSettings } from '../config/document.js'
import { readTextFile } from '../config/text-file.js'
import { createModelTarget } from './call-context.js'
import type { VariantName } from './case-result.js'
import { buildCaseRequest, computeFingerprint, type RequestTemplate, readCases, type TestCase } from './cases.js'
import type { EvalClient } from './client.js'
import { createCommandClient } from './command-client.js'
import { createEndpointClient } from './endpoint-client.js'
import { createJudgeScorer, DEFAULT_RUBRIC, readExamples } from './judge.js'
import { loadRules, type Rules } from './rules.js'
import { type Grader, loadModuleScorer, SCORERS, type Scorer } from './scorers.js'
import { type SuiteSettings, suiteSchema, type VariantSettings } from './settings.js'

const DEFAULT_INSPECTOR_URL = 'http://localhost:8787'
const SECRET_NAME_PATTERN = /(key|token|secret|password)(_|$)/i

export interface Variant {
  name: VariantName
  /** A display name that contains no secret. */
  label: string
  isCommand: boolean
  resample: number
  template: RequestTemplate
  sendRequest: EvalClient
}

export interface Suite {
  name: string
  settings: SuiteSettings
  variants: Variant[]
  cases: (TestCase & { grade: Grader })[]
  /** Unknown columns of the case file. */
  ignoredColumns: string[]
  scorer: string
  rules: Rules
  fingerprints: { scoring: string; sides: string }
  getChainUrl(chain: string): string
  redact(text: string): string
}

/** `secrets` collects the API key of each compiled endpoint. */
interface CompileContext {
  settings: SuiteSettings
  source: ConfigSource
  secrets: string[]
}

async function attributeErrors<T>(
  { source }: CompileContext,
  path: SettingPath,
  operation: () => T | Promise<T>,
): Promise<T> {
  try {
    return await operation()
  } catch (error) {
    throw source.createConfigError(path, getErrorMessage(error))
  }
}

function compileVariant(
  name: VariantName,
  variantSettings: VariantSettings,
  { settings, source, secrets }: CompileContext,
): Variant {
  const { url, command = '', model, resample, timeout_ms } = variantSettings
  const overrides = { ...source.getRawJson([name, 'request'])?.fields, ...(model && { model }) }
  const defaults = source.getRawJson(['request'])?.fields ?? {}
  const variant = { name, resample, template: { system: settings.system, defaults, overrides } }
  if (!url) {
    const sendRequest = createCommandClient({ command, directory: source.directory, timeoutMs: timeout_ms })
    // Arguments and environment assignments may contain keys, so the label has only the program name.
    const program = /^[^\s=]+(?=\s|$)/.exec([command].flat().join(' '))?.[0]
    return { ...variant, sendRequest, isCommand: true, label: program ? `the command ${program}` : 'a command' }
  }
  const modelTarget = createModelTarget(name, { ...variantSettings, url })
  secrets.push(...modelTarget.upstream.secrets)
  const label = model ? `${model} at ${modelTarget.upstream.displayUrl}` : modelTarget.upstream.displayUrl
  return { ...variant, sendRequest: createEndpointClient(modelTarget, name === 'target'), isCommand: false, label }
}

/** `hashInput` contains every scorer setting that affects a score. */
async function compileScorer(name: string, context: CompileContext): Promise<{ scorer: Scorer; hashInput?: unknown }> {
  const { judge } = context.settings
  const resolvePath = (path: string) => resolve(context.source.directory, path)
  if (name !== 'judge') {
    const scorer = SCORERS[name]
    if (scorer) return { scorer }
    const file = resolvePath(name)
    return attributeErrors(context, ['scorer'], async () => ({
      hashInput: readTextFile(file),
      scorer: await loadModuleScorer(file),
    }))
  }
  if (!judge) throw context.source.createConfigError(['scorer'], 'requires `judge`, with `url` and `model`')
  const { rubric: rubricSetting = DEFAULT_RUBRIC, examples: file } = judge
  const isPath = /^\S+$|^\.{0,2}\/.*$|^.*\.(md|txt)$/.test(rubricSetting)
  const rubric = isPath
    ? await attributeErrors(context, ['judge', 'rubric'], () => readTextFile(resolvePath(rubricSetting)))
    : rubricSetting
  const examples = file ? readExamples(resolvePath(file)) : []
  const modelTarget = createModelTarget('judge', judge)
  context.secrets.push(...modelTarget.upstream.secrets)
  return {
    scorer: createJudgeScorer(modelTarget, judge.timeout_ms, rubric, examples),
    hashInput: [judge.model, rubric, examples],
  }
}

/** A command inherits the environment and may print its values, so these are redacted. */
const getEnvironmentSecrets = () =>
  Object.entries(process.env).flatMap(([name, value = '']) => (SECRET_NAME_PATTERN.test(name) ? [value] : []))

function getInspectorUrl({ inspector, target }: SuiteSettings): string {
  const { origin, pathname } = new URL(inspector ?? target.url ?? DEFAULT_INSPECTOR_URL)
  return `${origin}${inspector ? pathname.replace(/(\/inspect)?\/*$/, '') : ''}/inspect`
}

export async function loadSuite(file: string): Promise<Suite> {
  if (/\.(csv|tsv|jsonl)$/i.test(file))
    throw new UsageError(
      `${file} looks like a case file. Reference it as \`cases\` in a suite: see docs/evaluation.md.`,
    )
  const { settings: rawSettings, source } = readSettings(file)
  const settings = validateSettings(suiteSchema, rawSettings, source)
  const context: CompileContext = { settings, source, secrets: [] }
  const { target, baseline, judge, rules: rulesReference, pass_score, system, request } = settings

  const variants = [
    compileVariant('target', target, context),
    ...(baseline ? [compileVariant('baseline', baseline, context)] : []),
  ]
  const scorerName = settings.scorer ?? (judge ? 'judge' : 'auto')
  const { scorer, hashInput } = await compileScorer(scorerName, context)
  const rules = await attributeErrors(context, ['rules'], () =>
    loadRules(rulesReference && { ...rulesReference, config: resolve(source.directory, rulesReference.config) }),
  )
  const { cases, ignoredColumns } = readCases(resolve(source.directory, settings.cases))
  for (const testCase of cases) for (const { template } of variants) buildCaseRequest(testCase, template)

  const inspector = getInspectorUrl(settings)
  const variantHashInputs = variants.map(({ label, template, resample }) => [label, template.overrides, resample])
  const commands = [target.command, baseline?.command]
  return {
    name: settings.name ?? basename(file).replace(/\.\w+$/, ''),
    settings,
    variants,
    cases: cases.map((testCase) => ({ ...testCase, grade: scorer(testCase) })),
    ignoredColumns,
    scorer: scorerName,
    rules,
    fingerprints: {
      scoring: computeFingerprint([scorerName, pass_score, hashInput]),
      sides: computeFingerprint([variantHashInputs, ...commands, system, request, rulesReference]),
    },
    getChainUrl: (chain) => `${inspector}#/chains/${encodeURIComponent(chain)}`,
    redact: createRedactor([...context.secrets, ...rules.secrets, ...getEnvironmentSecrets()]),
  }
}
