import { Counter, type CounterConfiguration } from 'prom-client'

type Labels<Name extends string> = Readonly<Record<Name, string>>

/** The trie has one level per label name, keyed by label value. */
interface TrieNode<Name extends string> {
  children: Map<string, TrieNode<Name>>
  series?: { labels: Labels<Name>; pendingCount: number }
}

/** Passes its increments to prom-client only at a scrape, because `Counter.inc` validates and joins every label. */
export class BufferedCounter<Name extends string> {
  /** Runs before each scrape. */
  beforeCollect: (() => void) | undefined
  readonly #labelNames: readonly Name[]
  readonly #root: TrieNode<Name> = { children: new Map() }
  readonly #series: NonNullable<TrieNode<Name>['series']>[] = []

  constructor(options: CounterConfiguration<Name> & { labelNames: readonly Name[] }) {
    this.#labelNames = options.labelNames
    const counter: Counter<Name> = new Counter({ ...options, collect: () => this.#flushCounts(counter) })
  }

  inc(labels: Labels<Name>, amount = 1): void {
    let node = this.#root
    for (const name of this.#labelNames) {
      const value = labels[name]
      const existing = node.children.get(value)
      const next = existing ?? { children: new Map() }
      if (!existing) node.children.set(value, next)
      node = next
    }
    if (!node.series) {
      // UTF-8 encodes every lone surrogate as U+FFFD. prom-client adds up the series whose labels are then equal.
      const entries = this.#labelNames.map((name) => [name, labels[name].toWellFormed()])
      node.series = { labels: Object.fromEntries(entries), pendingCount: 0 }
      this.#series.push(node.series)
    }
    node.series.pendingCount += amount
  }

  #flushCounts(counter: Counter<Name>): void {
    this.beforeCollect?.()
    for (const series of this.#series) {
      counter.inc(series.labels, series.pendingCount)
      series.pendingCount = 0
    }
  }
}
