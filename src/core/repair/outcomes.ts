// The inspector's page imports this too, so it imports nothing.
export const OUTCOMES = [
  'passed',
  'fixed',
  'reasked',
  'escalated',
  'failed',
  'error',
  'cancelled',
  'unchecked',
] as const
export type Outcome = (typeof OUTCOMES)[number]
