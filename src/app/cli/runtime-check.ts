import { UsageError } from '../../core/errors.js'

/**
 * Detects nodejs/node#63785: V8 compares the undecoded text of an escaped key with a key of an earlier object, and
 * returns the earlier key on a match. In a gateway, that object may be another client's.
 */
function hasJsonKeyDefect(): boolean {
  // The unique first key gives both objects a hidden class of their own. The array keeps the first object's alive.
  const objects: object[] = [JSON.parse('{"emendProbe":0,"\\\\":0}'), JSON.parse('{"emendProbe":0,"\\n":0}')]
  return !objects.some((object) => Object.hasOwn(object, '\n'))
}

export function assertSupportedRuntime(): void {
  if (!hasJsonKeyDefect()) return
  throw new UsageError(
    `JSON.parse in Node.js ${process.version} can return an object key from one request in another ` +
      '(https://github.com/nodejs/node/issues/63785). Use Node.js 20, 22, 24.24 or a later 24, or 26.15.1 or later.',
  )
}
