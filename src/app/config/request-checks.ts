// Parses a request's `emend` field, which may contain only expression checks.
import { z } from 'zod'
import { createCachedParser, createFieldError } from '../../adapters/protocols/request-fields.js'
import { getErrorMessage } from '../../core/errors.js'
import { quoteValue, truncateText } from '../../core/json/quote.js'
import type { RawJson } from '../../core/json/raw.js'
import type { Check } from '../../core/repair/state.js'
import { compileExpression } from '../../features/checks/cel/expression.js'
import { nameSchema, nonEmptyStringSchema } from './value-schemas.js'

const MAX_CHECKS = 32
const MAX_STRING_LENGTH = 2000
const MAX_BYTES = 32 * 1024

const buildObjectErrorOptions = (keys: string) => ({
  error: (issue: z.core.$ZodRawIssue) =>
    issue.code === 'unrecognized_keys' ? `takes only ${keys}, not ${quoteValue(issue.keys[0])}` : 'must be an object',
})
const boundedStringSchema = () =>
  nonEmptyStringSchema().max(MAX_STRING_LENGTH, `must be at most ${MAX_STRING_LENGTH} characters`)

const checkSchema = z.strictObject(
  {
    name: nameSchema().optional(),
    expr: boundedStringSchema(),
    feedback: boundedStringSchema().optional(),
    level: z.enum(['assert', 'suggest']).default('assert'),
  },
  buildObjectErrorOptions('name, expr, feedback and level'),
)
const optionsSchema = z
  .strictObject(
    { checks: z.array(checkSchema).max(MAX_CHECKS, `must contain at most ${MAX_CHECKS} checks`).nullish() },
    buildObjectErrorOptions('checks'),
  )
  .nullish()

function compileOptions(value: unknown): readonly Check[] {
  const { data, error } = optionsSchema.safeParse(value)
  // An unknown key is a more useful error than the missing `expr` that accompanies it.
  const issue = error?.issues.find(({ code }) => code === 'unrecognized_keys') ?? error?.issues[0]
  if (issue)
    throw createFieldError(
      z.core.toDotPath(['emend', ...issue.path]),
      issue.message.replace(/^Invalid \w+:/, 'is invalid:'),
    )

  return (data?.checks ?? []).map(({ name, expr, feedback, level }, index) => {
    try {
      return compileExpression(expr, {
        name: name ?? `check-${index + 1}`,
        level,
        requirement: feedback,
        isFromRequest: true,
      })
    } catch (compileError) {
      throw createFieldError(
        `emend.checks[${index}].expr`,
        `cannot be compiled, ${truncateText(getErrorMessage(compileError), 300)}`,
      )
    }
  })
}

const compileCachedOptions = createCachedParser(compileOptions)

/** Throws a GatewayError unless `rawOptions` contains only valid expression checks. */
export function parseRequestChecks(rawOptions: RawJson): readonly Check[] {
  if (rawOptions.size > MAX_BYTES) throw createFieldError('emend', `must be at most ${MAX_BYTES} bytes`)
  return compileCachedOptions(rawOptions)
}
