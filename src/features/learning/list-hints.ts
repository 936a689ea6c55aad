import type { PromptHint } from '../../adapters/store/learning-record.js'
import type { Store } from '../../adapters/store/store.js'

const OWNER_PREFIX_LENGTH = 9

export interface ListedHint extends Pick<PromptHint, 'route' | 'model' | 'text' | 'count' | 'seenAt' | 'expiresAt'> {
  /** A prefix of the client key's hash, or `anonymous`. */
  owner: string
}

/** The unexpired hints of `owner` (default: all owners), newest first. Rejects while the store is unavailable. */
export async function listHints({ learningRecords }: Store, owner?: string): Promise<ListedHint[]> {
  const now = Date.now()
  return [...(await learningRecords.listRecords(owner === undefined ? '' : `${owner}:`))]
    .flatMap(([name, { lessons }]) =>
      lessons.map(({ route, model, text, count, seenAt, expiresAt }) => {
        return { owner: name.slice(0, OWNER_PREFIX_LENGTH), route, model, text, count, seenAt, expiresAt }
      }),
    )
    .filter(({ expiresAt }) => expiresAt > now)
    .sort((a, b) => b.seenAt - a.seenAt)
}
