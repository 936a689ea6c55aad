// Value schemas shared by configurations and evaluation suites.
import { z } from 'zod'
import { parseJson } from '../../core/json/plain.js'

/** An environment variable expands to a string, so numbers and booleans may be given as strings. */
const acceptString = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (typeof value === 'string' ? (parseJson(value.toLowerCase()) ?? value) : value), schema)

export const numberSchema = (min: number, max = Number.MAX_SAFE_INTEGER) => acceptString(z.number().min(min).max(max))
export const integerSchema = (min: number, max = Number.MAX_SAFE_INTEGER) => acceptString(z.int().min(min).max(max))
export const booleanSchema = () => acceptString(z.boolean())

export const autoBooleanSchema = () =>
  z.union([z.literal('auto'), booleanSchema()], 'must be auto, true or false').default('auto')

/** The maximum is the longest delay that `setTimeout` supports. */
export const millisecondsSchema = (min = 1) => integerSchema(min, 2 ** 31 - 1)

export const nonEmptyStringSchema = () => z.string().min(1, 'must not be empty')

/** An empty string, as from `${NAME:-}`, becomes undefined. */
export const optionalStringSchema = () =>
  z
    .string()
    .nullish()
    .transform((value) => value?.trim() || undefined)

export const secretSchema = () =>
  optionalStringSchema().refine(
    (value) => !value || /^[ -~]+$/.test(value),
    'must contain only printable ASCII characters',
  )

export const httpUrlSchema = () =>
  z.url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' })

/** Names appear in paths, headers and metric labels. */
export const nameSchema = () => z.string().regex(/^\w[\w.-]{0,63}$/, 'must be 1 to 64 letters, digits, "_", "." or "-"')
