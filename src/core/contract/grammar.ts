// Converts a contract to one JSON schema for constrained decoding. The schema may be less strict than the contract.
import { asObject, type JsonObject } from '../json/plain.js'
import { RawJson } from '../json/raw.js'
import type { Tool } from '../model/choice.js'
import { ANY_VALUE_SCHEMA, dereferenceSchema, type InlinedSchema } from '../schema/dereference.js'
import { intersectSchemas } from '../schema/intersect.js'
import { getAllowedTypes } from '../schema/introspection.js'
import type { PathSegments } from '../schema/pointer.js'
import type { Schema } from '../schema/schema.js'
import { TYPE } from '../schema/schema-node.js'
import { SizeBudget } from '../schema/size-budget.js'
import type { CommandAllowlist } from './command-allowlist.js'
import type { Contract } from './contract.js'
import type { ToolRegistry } from './tool-registry.js'

const dereferenceRouteSchema = (schema: Schema | undefined, budget: SizeBudget): InlinedSchema =>
  (schema && dereferenceSchema(schema, 'route', budget)) ?? true

/** Returns a schema that applies `leafSchema` at `path`. */
function nestSchema(path: PathSegments, leafSchema: InlinedSchema, isRequired = true): InlinedSchema {
  return path.reduceRight((childSchema, key): InlinedSchema => {
    // A numeric segment may be an array index or an object key.
    if (childSchema === true || /^\d+$/.test(key)) return true
    if (key === '*') return { type: 'array', items: childSchema }
    return {
      type: 'object',
      properties: { [key]: childSchema },
      required: isRequired ? [key] : [],
      additionalProperties: true,
    }
  }, leafSchema)
}

const buildEnumSchema = (path: PathSegments, names: readonly string[]) =>
  nestSchema(path, { type: 'string', enum: names })

const buildCommandNamesSchema = ({ allowedNames, namePattern }: CommandAllowlist): InlinedSchema =>
  !namePattern || buildEnumSchema(namePattern, allowedNames)

/** Pairs each command name with its input schema, in the innermost object that contains both. */
function buildCommandsSchema(
  { allowedNames, inputSchemas, namePattern, inputPattern }: CommandAllowlist,
  budget: SizeBudget,
): InlinedSchema {
  if (!namePattern) return true
  const depth = namePattern.findIndex((key, index) => key !== inputPattern?.[index])
  const [namePath, inputPath] = [namePattern.slice(depth), inputPattern?.slice(depth) ?? []]
  if (!inputPattern || depth < 0 || [...namePath, ...inputPath].includes('*'))
    return buildEnumSchema(namePattern, allowedNames)

  const branches = [...new Set(allowedNames.map((name) => inputSchemas.get(name)))].map((input) => {
    const names = allowedNames.filter((name) => inputSchemas.get(name) === input)
    // A missing input is validated as `{}`.
    const isInputRequired = Boolean(input?.validate({}).violations.length)
    const inputSchema = (input && dereferenceSchema(input, 'route', budget)) ?? ANY_VALUE_SCHEMA
    const nestedSchema = nestSchema(inputPath, inputSchema, isInputRequired)
    return intersectSchemas(buildEnumSchema(namePath, names), nestedSchema, budget)
  })
  const anyOf = branches.filter((branch) => branch !== false)
  return nestSchema(namePattern.slice(0, depth), anyOf.length > 1 ? { anyOf } : (anyOf[0] ?? false))
}

/** The `json_object` format adds no constraint to a `schema` of type object. */
const isFormatImplied = (format: Schema, schema: Schema | undefined) =>
  schema && getAllowedTypes(schema.root) === TYPE.object && JSON.stringify(format.source) === '{"type":"object"}'

/** Returns undefined if there is no constraint to add. `isFormatForwarded`: the upstream enforces the request's format. */
export function buildContentSchema(
  { constraints, rules }: Contract,
  isFormatForwarded: boolean,
): JsonObject | RawJson | undefined {
  const { commands, schema } = rules
  const requestSchema =
    constraints.format && isFormatImplied(constraints.format, schema) ? undefined : constraints.format
  const mergeSchemas = (buildCommandSchema: (commands: CommandAllowlist, budget: SizeBudget) => InlinedSchema) =>
    SizeBudget.runWithLimit((budget) => {
      const base = requestSchema
        ? dereferenceSchema(requestSchema, 'format', budget)
        : !schema || dereferenceSchema(schema, 'route', budget)
      if (base === undefined) return undefined
      let merged = base
      if (requestSchema && requestSchema !== schema)
        merged = intersectSchemas(merged, dereferenceRouteSchema(schema, budget), budget)
      if (commands) merged = intersectSchemas(merged, buildCommandSchema(commands, budget), budget)
      // The request may be `strict`, which allows no union at the root.
      const addsRootUnion = requestSchema && asObject(merged).anyOf && !asObject(base).anyOf
      return addsRootUnion ? undefined : !(requestSchema && isFormatForwarded && merged === base) && merged
    })
  const merged = mergeSchemas(buildCommandsSchema) ?? mergeSchemas(buildCommandNamesSchema)
  if (merged !== undefined) return typeof merged === 'boolean' ? undefined : merged
  const unmerged = requestSchema && isFormatForwarded ? undefined : (requestSchema ?? schema)
  return unmerged && RawJson.fromText(unmerged.text ?? JSON.stringify(unmerged.source))
}

function buildCallSchema(tool: Tool, toolRegistry: ToolRegistry, budget: SizeBudget): JsonObject {
  const toolSchema = dereferenceSchema(toolRegistry.getSchema(tool), 'tool', budget) ?? true
  const objectSchema = intersectSchemas(toolSchema, { type: 'object' }, budget)
  const routeSchema = dereferenceRouteSchema(toolRegistry.commands?.inputSchemas.get(tool.name), budget)
  const argumentsSchema = intersectSchemas(objectSchema, routeSchema, budget)
  const properties = { name: { type: 'string', enum: [tool.name] }, arguments: argumentsSchema }
  return { type: 'object', properties, required: ['name', 'arguments'], additionalProperties: false }
}

/** Returns the schema of an array of calls to `tools`, in the format that the `text_call` fix parses. */
export function buildCallsSchema(tools: readonly Tool[], toolRegistry: ToolRegistry): JsonObject | undefined {
  const callSchemas = SizeBudget.runWithLimit((budget) =>
    tools.map((tool) => buildCallSchema(tool, toolRegistry, budget)),
  )
  if (!callSchemas) return undefined
  const items = callSchemas.length > 1 ? { anyOf: callSchemas } : callSchemas[0]
  return { type: 'array', items, minItems: 1, maxItems: toolRegistry.constraints.allowsParallel ? undefined : 1 }
}
