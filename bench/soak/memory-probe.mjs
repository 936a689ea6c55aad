// Preloaded into the gateway process. On each IPC message, reports the memory in use after garbage collection.
import { isMainThread } from 'node:worker_threads'

if (isMainThread) {
  process.on('message', () => {
    const rssBytes = process.memoryUsage.rss()
    globalThis.gc()
    globalThis.gc()
    const { heapUsed, external } = process.memoryUsage()
    process.send({ rssBytes, liveBytes: heapUsed + external })
  })
  process.on('disconnect', () => process.exit(1))
}
