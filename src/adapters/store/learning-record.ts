// The learned data of one client key and one contract. Its keys are version 1 of the format stored in Redis.
import { z } from 'zod'

const promptHintSchema = z.object({
  /** A digest of `text`, which identifies a repeated violation. */
  id: z.string().max(64),
  text: z.string().max(1000),
  route: z.string(),
  /** The model that first caused the violation. */
  model: z.string(),
  /** The number of requests in which the violation was repaired. */
  count: z.number(),
  /** The time of the last repair. Times are in milliseconds since the epoch. */
  seenAt: z.number(),
  /** The number of holdout requests since `seenAt` that omitted this hint and needed no re-ask. */
  spared: z.number(),
  expiresAt: z.number(),
})

const outcomeWindowSchema = z.object({
  /** Identifies one model target of one route. */
  id: z.string().max(64),
  /** One outcome per request, oldest first: 1 if the model returned a valid response, otherwise 0. */
  turns: z.string().regex(/^[01]{0,100}$/),
})

export const learningRecordSchema = z.object({
  lessons: z.array(promptHintSchema).max(20),
  tallies: z.array(outcomeWindowSchema).max(100),
  expiresAt: z.number(),
})

export type PromptHint = z.output<typeof promptHintSchema>
export type OutcomeWindow = z.output<typeof outcomeWindowSchema>
export type LearningRecord = z.output<typeof learningRecordSchema>

export const EMPTY_RECORD: LearningRecord = { lessons: [], tallies: [], expiresAt: 0 }

export const getUnexpiredRecord = (record: LearningRecord | undefined): LearningRecord =>
  record && record.expiresAt > Date.now() ? record : EMPTY_RECORD
