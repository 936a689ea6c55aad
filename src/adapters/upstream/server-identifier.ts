import type { Headers } from '../../core/errors.js'
import type { ProfileName } from '../../core/model/profile.js'
import type { ResponseKind, UpstreamCapabilities } from './capabilities.js'
import type { ResponseHandler } from './upstream-request.js'

/** The quotes are unescaped, so a model's text cannot match. */
const FINGERPRINT = /[{,]\s*"system_fingerprint"\s*:\s*"(?:(?<ollama>fp_ollama")|(?<vllm>vllm-))/
const LM_STUDIO_ERROR = /^\{\s*"error"\s*:\s*"Unexpected endpoint or method/
/** Retained between chunks, so that a signature may span them. */
const OVERLAP_LENGTH = 64

function findServerName(text: string): ProfileName | undefined {
  const groups = FINGERPRINT.exec(text)?.groups
  if (groups) return groups.ollama ? 'ollama' : 'vllm'
  return LM_STUDIO_ERROR.test(text) ? 'lmstudio' : undefined
}

/** Identifies the server from a response that passes through unchanged. */
export class ServerIdentifier implements ResponseHandler {
  #status = 0
  #overlap = ''
  #isDone = false

  constructor(
    readonly handler: ResponseHandler,
    readonly capabilities: UpstreamCapabilities,
    readonly kind: ResponseKind,
  ) {}

  onHead(status: number, headers: Headers): void {
    this.#status = status
    if (String(headers.server).startsWith('llama.cpp')) this.#recordServer('llamacpp')
    this.handler.onHead(status, headers)
  }

  onData(chunk: Buffer): void {
    // Other paths can return a client's own file, so only their start is read.
    if (!this.#isDone && (this.kind === 'chat' || !this.#overlap)) {
      const text = this.#overlap + chunk.toString('latin1', 0, this.kind === 'chat' ? undefined : OVERLAP_LENGTH)
      const serverName = findServerName(text)
      if (serverName) this.#recordServer(serverName)
      this.#overlap = text.slice(-OVERLAP_LENGTH)
    }
    this.handler.onData(chunk)
  }

  onEnd(): void {
    if (!this.#isDone && this.#status === 200) this.capabilities.recordUnidentifiedResponse(this.kind)
    this.handler.onEnd()
  }

  onError(error: Error): void {
    this.handler.onError(error)
  }

  #recordServer(serverName: ProfileName): void {
    this.#isDone = true
    this.capabilities.recordServer(serverName)
  }
}
