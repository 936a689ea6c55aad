// Node allocates 64 KiB for every socket read, and a stream has one read per token. So http sockets share one buffer.
import { buildConnector } from 'undici'
import { StreamCoalescer } from './stream-coalescer.js'

const readBuffer = Buffer.allocUnsafeSlow(64 * 1024)
const connectTls = buildConnector({})

export const connectSocket: buildConnector.connector = (target, done) => {
  if (target.protocol === 'https:') return connectTls(target, done)
  let coalescer: StreamCoalescer | undefined
  const callback = (length: number) => {
    coalescer?.recordRead(length)
    // `push` returns false when the reader is behind, which pauses the socket.
    return coalescer?.socket.push(Buffer.from(readBuffer.subarray(0, length))) ?? false
  }
  buildConnector({ port: Number(target.port), onread: { buffer: readBuffer, callback } })(target, (...result) => {
    if (result[1]) coalescer = new StreamCoalescer(result[1])
    done(...result)
  })
}
