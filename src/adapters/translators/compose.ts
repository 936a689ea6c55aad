import { GatewayError } from '../../core/errors.js'
import { asString } from '../../core/json/plain.js'
import type { RawJson } from '../../core/json/raw.js'
import type { Translator } from '../../core/model/translator.js'

/** An error of `upstreamSide` names a field of the pivot, which the client may know under another name. */
function translateRequest(clientSide: Translator, upstreamSide: Translator, body: RawJson): RawJson {
  const pivotBody = clientSide.translateRequest(body)
  try {
    return upstreamSide.translateRequest(pivotBody)
  } catch (error) {
    if (!(error instanceof GatewayError)) throw error
    const pivotParam = asString(error.options.details?.param)
    // The pivot's indexes are not the client's.
    const [rootName, ...nestedNames] = pivotParam.replace(/\[\d+\]/g, '').split('.')
    const param = clientSide.clientFieldNames?.get(rootName)
    if (!param) throw error
    const subject = nestedNames.length ? `\`${param}\` contains \`${nestedNames.at(-1)}\`, which` : `\`${param}\``
    const message = error.message.replace(`\`${pivotParam}\``, subject)
    throw new GatewayError(error.code, message, { details: { param } })
  }
}

/** A request passes through `clientSide` and then `upstreamSide`. A response passes in the opposite order. */
export const composeTranslators = (clientSide: Translator, upstreamSide: Translator): Translator => ({
  upstreamProtocol: upstreamSide.upstreamProtocol,
  clientFieldNames: clientSide.clientFieldNames,
  get warnings() {
    return [...clientSide.warnings, ...upstreamSide.warnings]
  },
  get bufferedBytes() {
    return (clientSide.bufferedBytes ?? 0) + (upstreamSide.bufferedBytes ?? 0)
  },
  translateRequest: (body) => translateRequest(clientSide, upstreamSide, body),
  translateResponse: (body) => clientSide.translateResponse(upstreamSide.translateResponse(body)),
  translateEvent: (event) => upstreamSide.translateEvent(event).flatMap((pivot) => clientSide.translateEvent(pivot)),
  finishStream: () => [
    ...upstreamSide.finishStream().flatMap((pivot) => clientSide.translateEvent(pivot)),
    ...clientSide.finishStream(),
  ],
})
