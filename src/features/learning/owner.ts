import { createHash } from 'node:crypto'

/** Replaces the client key in stored data. All clients without a key share one id. */
export const computeOwnerId = (clientKey: string | undefined): string =>
  clientKey ? createHash('sha256').update(`emend owner\n${clientKey}`).digest('hex').slice(0, 32) : 'anonymous'
