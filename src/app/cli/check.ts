import type { ModelTarget } from '../../core/model/model-client.js'
import { getConfidenceMethods } from '../config/checks.js'
import { loadConfig } from '../config/config.js'
import type { Route } from '../config/routes.js'

function formatModelTarget(target: ModelTarget): string {
  const { model, upstream, reasks, feedback, constrain, failover, attemptMs, maxPerMinute } = target
  const attributes = [
    `${reasks} re-ask${reasks === 1 ? '' : 's'}`,
    !feedback && 'no feedback',
    feedback === true && 'always feedback',
    constrain !== 'auto' && (constrain ? 'constrained' : 'never constrained'),
    failover && 'failover',
    attemptMs && `${attemptMs} ms per attempt`,
    maxPerMinute !== undefined && `${maxPerMinute} per minute`,
  ]
  return `${model ?? "the client's model"} on ${upstream.name} (${attributes.filter(Boolean).join(', ')})`
}

function formatRoute({ name, settings, modelTargets }: Route): string {
  const { match, schema, commands, checks, confidence, learn, mode, on_failure, fixes, soft_checks } = settings
  const selectors = [
    `/routes/${name}/v1`,
    match && `model ${[match.model].flat().join(', ')}`,
    name === 'default' && 'all other requests',
  ]
  const rows = {
    'reached by': selectors.filter(Boolean).join('; '),
    ladder: modelTargets.map(formatModelTarget).join(', then '),
    schema: schema && (typeof schema === 'string' ? schema : 'inline'),
    commands: commands?.allow.join(', '),
    checks: checks.map((check) => `${check.name} (${check.level})`).join(', '),
    confidence:
      confidence &&
      getConfidenceMethods(settings).join(', ') +
        (confidence.escalate_share === undefined ? '' : `; escalates a share of ${confidence.escalate_share}`) +
        (confidence.min === undefined ? '' : `; below ${confidence.min}: ${confidence.below}`),
    'fixes off': fixes.disable.join(', '),
    'soft off': soft_checks.disable.join(', '),
    mode: [mode, `on failure: ${on_failure}`, learn && 'learns'].filter(Boolean).join('; '),
  }
  const lines = Object.entries(rows).flatMap(([title, text]) => (text ? [`  ${title.padEnd(11)} ${text}`] : []))
  return [`route ${name}`, ...lines].join('\n')
}

export async function runCheckCommand(file: string): Promise<void> {
  const { upstreams, routes } = await loadConfig({ config: file })
  console.log(`${file} is valid.\n`)
  for (const { name, displayUrl, profileName, api, tools, hasKey } of upstreams) {
    const attributes = [
      `profile ${profileName}`,
      api !== 'auto' && `api ${api}`,
      tools !== 'auto' && `tools ${tools}`,
      hasKey && 'with a key',
    ]
    console.log(`upstream ${name}: ${displayUrl} (${attributes.filter(Boolean).join(', ')})`)
  }
  for (const route of routes) console.log(`\n${formatRoute(route)}`)
}
