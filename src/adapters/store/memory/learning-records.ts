import { LRUCache } from 'lru-cache'
import { EMPTY_RECORD, getUnexpiredRecord, type LearningRecord } from '../learning-record.js'
import type { LearningRecordStore, RecordUpdate, StoreLimits } from '../store.js'

export class MemoryLearningRecordStore implements LearningRecordStore {
  readonly #records: LRUCache<string, LearningRecord>

  constructor(limits: StoreLimits) {
    this.#records = new LRUCache({ max: limits.maxLearningRecords })
  }

  async getRecord(name: string): Promise<LearningRecord> {
    return getUnexpiredRecord(this.#records.get(name))
  }

  updateRecord(name: string, update: RecordUpdate): void {
    const updated = getUnexpiredRecord(update(getUnexpiredRecord(this.#records.get(name))))
    if (updated === EMPTY_RECORD) this.#records.delete(name)
    else this.#records.set(name, updated)
  }

  async listRecords(prefix: string): Promise<Map<string, LearningRecord>> {
    return new Map(
      [...this.#records].filter(
        ([name, record]) => name.startsWith(prefix) && getUnexpiredRecord(record) !== EMPTY_RECORD,
      ),
    )
  }
}
