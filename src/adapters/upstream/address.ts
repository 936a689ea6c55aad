// Builds the URL path of a call, in OpenAI's or Azure's form.

export interface Destination {
  /** Relative to a base URL, such as /chat/completions. */
  path: string
  /** Without the question mark. */
  query: string
  /** The model, for an upstream that takes it in the path. */
  deployment: string
  /** The client used one of Azure's paths. */
  azureForm: 'classic' | 'v1' | undefined
}

const AZURE_BASE = /^(.*?)\/openai(\/v1|\/deployments\/([^/]+))?$/
const DEPLOYMENT_PATH = /^\/(chat\/completions|completions|embeddings|audio\/|images\/)/

function mergeQueries(configuredQuery: string, clientQuery: string): string {
  if (!configuredQuery || !clientQuery) return configuredQuery || clientQuery
  const merged = new URLSearchParams(clientQuery)
  for (const [name, value] of new URLSearchParams(configuredQuery)) merged.set(name, value)
  return merged.toString()
}

export class UpstreamAddress {
  readonly #basePath: string
  readonly #query: string
  readonly #azureMatch: RegExpExecArray | null

  constructor(
    url: URL,
    readonly isAzure: boolean,
  ) {
    // Users often configure the endpoint's full URL instead of the base URL.
    this.#basePath = url.pathname.replace(/\/+$/, '').replace(/\/(chat\/completions|responses|messages)$/, '')
    this.#query = url.search.slice(1)
    this.#azureMatch = AZURE_BASE.exec(this.#basePath)
  }

  get lacksVersion(): boolean {
    return !this.isAzure && !/\/v\d|\/openai/.test(this.#basePath)
  }

  /** Whether this upstream takes the model from the path, when called in this form. */
  usesAzurePaths(azureForm: Destination['azureForm']): boolean {
    // Foundry's `/models` endpoint reads the model from the body.
    if (this.#azureMatch?.[2] === '/v1' || (!this.#azureMatch && this.#basePath.endsWith('/models'))) return false
    const isAzureBase = this.#azureMatch !== null || !this.#basePath
    return (
      (this.isAzure && !this.#basePath.endsWith('/v1')) ||
      Boolean(this.#azureMatch?.[3]) ||
      (isAzureBase && Boolean(azureForm))
    )
  }

  buildPath({ path, query: clientQuery, deployment, azureForm }: Destination): string {
    const query = mergeQueries(this.#query, clientQuery)
    const suffix = query ? `${path}?${query}` : path
    if (!this.usesAzurePaths(azureForm)) return this.#basePath + suffix

    const root = `${this.#azureMatch?.[1] ?? this.#basePath}/openai`
    const isClassic = azureForm === 'classic' || /(^|&)api-version=\d/.test(query) || this.#azureMatch?.[3]
    if (!isClassic) return `${root}/v1${suffix}`
    const name = deployment ? encodeURIComponent(deployment.toWellFormed()) : this.#azureMatch?.[3]
    return name && DEPLOYMENT_PATH.test(path) ? `${root}/deployments/${name}${suffix}` : root + suffix
  }

  /** The deployment that the upstream's own URL names. */
  get deployment(): string | undefined {
    return this.#azureMatch?.[3]
  }
}
