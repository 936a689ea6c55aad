// One hash per key and period, with each process's total in its own field. Writing a total twice cannot double it.
import { randomUUID } from 'node:crypto'
import { MemorySpendStore } from '../memory/spend-store.js'
import type { SpendPeriod, SpendStore } from '../store.js'
import { BatchWriter } from './batch-writer.js'
import { KEY_PREFIX, type RedisConnection } from './connection.js'

const RETRY_DELAY_MS = 500
/** Keeps a total past its period's end, for replicas whose clocks differ. */
const EXPIRY_MARGIN_MS = 3_600_000

const buildKey = ({ name, id }: SpendPeriod) => `${KEY_PREFIX}spend:${name}:${id}`

export class RedisSpendStore implements SpendStore {
  readonly writer = new BatchWriter(() => this.#writeTotals())
  readonly #processId = randomUUID()
  readonly #own = new MemorySpendStore()
  /** The other processes' spend at the last successful read, by key name. */
  readonly #others = new Map<string, { id: string; usd: number }>()
  readonly #unwritten = new Map<string, SpendPeriod>()
  #isClosing = false

  constructor(readonly connection: RedisConnection) {}

  getSpend(period: SpendPeriod): number {
    const others = this.#others.get(period.name)
    return this.#own.getSpend(period) + (others?.id === period.id ? others.usd : 0)
  }

  addSpend(period: SpendPeriod, usd: number): void {
    this.#own.addSpend(period, usd)
    this.#unwritten.set(period.name, period)
    this.writer.scheduleFlush()
  }

  refreshSpend(period: SpendPeriod): Promise<void> {
    return this.connection.runWithTimeout(async (redis) => {
      const { [this.#processId]: _own, ...others } = await redis.hgetall(buildKey(period))
      const usd = Object.values(others).reduce((sum, total) => sum + (Number(total) || 0), 0)
      this.#others.set(period.name, { id: period.id, usd })
    })
  }

  stopRetries(): void {
    this.#isClosing = true
  }

  /** Resolves to the delay before the next write. */
  async #writeTotals(): Promise<number> {
    const periods = [...this.#unwritten.values()]
    this.#unwritten.clear()
    try {
      await this.connection.runCommands((redis) =>
        Promise.all(
          periods.flatMap((period) => [
            redis.hset(buildKey(period), this.#processId, this.#own.getSpend(period)),
            redis.pexpireat(buildKey(period), period.endsAt + EXPIRY_MARGIN_MS),
          ]),
        ),
      )
      return 0
    } catch {
      for (const period of periods) if (!this.#unwritten.has(period.name)) this.#unwritten.set(period.name, period)
      if (!this.#isClosing) this.writer.scheduleFlush()
      return RETRY_DELAY_MS
    }
  }
}
