// Each read costs a wake-up here and a write to the client. While many fast streams run, each is read once per tick.
import type { Socket } from 'node:net'

/** Also the longest delay of a read. */
const TICK_MS = 10
/** A tick coalesces if the previous one read this much (about 32 events) on this many sockets. */
const MIN_BYTES = 6400
const MIN_SOCKETS = 8
/** The first reads of a response are never delayed, and neither is the read after a large one. */
const INITIAL_READS = 8
const MAX_SMALL_READ_BYTES = 8192

interface Tick {
  isCoalescing: boolean
  byteCount: number
  sockets: Set<Socket>
}

let currentTick: Tick | undefined

function startTick(isCoalescing: boolean): Tick {
  const tick: Tick = { isCoalescing, byteCount: 0, sockets: new Set() }
  setTimeout(() => {
    currentTick = tick.byteCount >= MIN_BYTES && tick.sockets.size >= MIN_SOCKETS ? startTick(true) : undefined
    if (isCoalescing) for (const socket of tick.sockets) if (!socket.destroyed) socket.resume()
  }, TICK_MS)
  return tick
}

/** For a socket with `onread`, because only then does `pause` stop its read system calls. */
export class StreamCoalescer {
  #bytesWritten = 0
  #responseReadCount = 0

  constructor(readonly socket: Socket) {}

  recordRead(byteCount: number): void {
    const { socket } = this
    const { bytesWritten } = socket
    // A write on the socket is a new request.
    this.#responseReadCount = bytesWritten === this.#bytesWritten ? this.#responseReadCount + 1 : 1
    this.#bytesWritten = bytesWritten
    if (this.#responseReadCount <= INITIAL_READS || byteCount > MAX_SMALL_READ_BYTES) return

    currentTick ??= startTick(false)
    currentTick.byteCount += byteCount
    currentTick.sockets.add(socket)
    // Consuming this read restarts the socket, so the pause must follow it.
    if (currentTick.isCoalescing) queueMicrotask(() => socket.pause())
  }
}
