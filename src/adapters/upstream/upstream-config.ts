import type { UpstreamConfig } from '../../core/model/model-client.js'
import type { ProfileName } from '../../core/model/profile.js'
import { encodeBasicCredentials } from '../http/keys.js'
import { detectProfileName } from './profiles.js'

export interface UpstreamSettings {
  url: string
  api_key?: string | undefined
  timeout_ms: number
  profile?: ProfileName | undefined
  api?: UpstreamConfig['api']
  tools?: UpstreamConfig['tools']
}

export const SECRET_PARAMETER = /key|token|secret/i

export function createUpstreamConfig(name: string, settings: UpstreamSettings): UpstreamConfig {
  const url = new URL(settings.url)
  const querySecrets = [...url.searchParams].filter(([key]) => SECRET_PARAMETER.test(key)).map(([, value]) => value)
  const secrets = [settings.api_key ?? '', encodeBasicCredentials(url), ...querySecrets].filter(Boolean)
  const hostProfileName = detectProfileName(url.host)
  return {
    name,
    url: settings.url,
    displayUrl: url.origin + url.pathname.replace(/\/$/, ''),
    apiKey: settings.api_key,
    timeoutMs: settings.timeout_ms,
    profileName: settings.profile ?? hostProfileName,
    identifiesServer: !settings.profile && hostProfileName === 'generic',
    api: settings.api ?? 'auto',
    tools: settings.tools ?? 'auto',
    secrets,
    hasKey: secrets.length > 0,
  }
}
