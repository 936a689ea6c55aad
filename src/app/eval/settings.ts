// The schema of a suite file.
import { z } from 'zod'
import {
  httpUrlSchema,
  integerSchema,
  millisecondsSchema,
  nameSchema,
  nonEmptyStringSchema,
  numberSchema,
  optionalStringSchema,
  secretSchema,
} from '../config/value-schemas.js'

const BUILT_IN_SCORERS = ['auto', 'exact', 'json', 'tool_calls', 'judge']
const isModulePath = (scorer: string): boolean => /\.[cm]?js$/.test(scorer)

const createRequestFieldsSchema = () => z.record(z.string(), z.unknown()).default({})

const endpointFields = {
  model: optionalStringSchema(),
  api_key: secretSchema(),
  timeout_ms: millisecondsSchema().default(600_000),
}

const variantSchema = z
  .strictObject({
    url: httpUrlSchema().optional(),
    command: z
      .union(
        [nonEmptyStringSchema(), z.array(nonEmptyStringSchema()).min(1)],
        'must be a string or an array of arguments',
      )
      .optional(),
    ...endpointFields,
    request: createRequestFieldsSchema(),
    price: z.strictObject({ input: numberSchema(0), output: numberSchema(0) }).optional(),
    resample: integerSchema(0, 20).default(0),
  })
  .refine(({ url, command }) => Boolean(url) !== Boolean(command), 'requires exactly one of `url` and `command`')

export const suiteSchema = z.strictObject({
  name: nameSchema().optional(),
  target: variantSchema,
  baseline: variantSchema.optional(),
  cases: nonEmptyStringSchema(),
  system: optionalStringSchema(),
  request: createRequestFieldsSchema(),
  scorer: nonEmptyStringSchema()
    .refine(
      (scorer) => BUILT_IN_SCORERS.includes(scorer) || isModulePath(scorer),
      `must be one of ${BUILT_IN_SCORERS.join(', ')}, or the path of a JavaScript module`,
    )
    .optional(),
  judge: z
    .strictObject({
      url: httpUrlSchema(),
      ...endpointFields,
      rubric: optionalStringSchema(),
      examples: optionalStringSchema(),
    })
    .optional(),
  rules: z
    .strictObject({ config: nonEmptyStringSchema(), route: nonEmptyStringSchema().default('default') })
    .optional(),
  pass_score: numberSchema(0.01, 10).default(9.5),
  min_pass_rate: numberSchema(0, 1).optional(),
  repeat: integerSchema(1, 10_000).default(1),
  concurrency: integerSchema(1, 1000).default(4),
  review_after: integerSchema(1, 100).default(5),
  inspector: httpUrlSchema().optional(),
})

export type SuiteSettings = z.output<typeof suiteSchema>
export type VariantSettings = z.output<typeof variantSchema>
