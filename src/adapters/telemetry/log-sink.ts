// Buffered stdout destination for the log. A slow or closed reader blocks neither requests nor process exit.
import { writeSync } from 'node:fs'
import { destination } from 'pino'

const FLUSH_INTERVAL_MS = 100
/** pino's destination copies its whole buffer on each write, so lines are written in batches. */
const LINES_PER_WRITE = 64
/** Lines that exceed this limit are dropped while stdout is not read. */
const MAX_BUFFERED_BYTES = 16 * 2 ** 20
const FLUSH_TIMEOUT_MS = 2000

export function createStdoutSink() {
  // Without `minLength`, `sink.flush` calls back without waiting for the write.
  const sink = destination({ sync: false, minLength: 1, maxLength: MAX_BUFFERED_BYTES })
  const lines: string[] = []
  const drainLines = () => lines.splice(0).join('')
  const writeLines = () => lines.length && sink.write(drainLines())
  setInterval(writeLines, FLUSH_INTERVAL_MS).unref()
  process.prependListener('exit', () => {
    // pino's flush on exit retries indefinitely on a broken pipe.
    sink.destroy()
    try {
      writeSync(1, drainLines())
    } catch {
      // stdout is closed, so the error cannot be logged.
    }
  })
  return {
    write: (line: string) => lines.push(line) >= LINES_PER_WRITE && writeLines(),
    flush(done: () => void): void {
      writeLines()
      setTimeout(done, FLUSH_TIMEOUT_MS).unref()
      sink.flush(done)
    },
  }
}
