/** An object returned by `JSON.parse`. */
export type JsonObject = Record<string, unknown>

export const isJsonObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

const EMPTY_OBJECT: Readonly<JsonObject> = Object.freeze({})

export const asObject = (value: unknown): Readonly<JsonObject> => (isJsonObject(value) ? value : EMPTY_OBJECT)
export const asArray = (value: unknown): readonly unknown[] => (Array.isArray(value) ? value : [])
export const asString = (value: unknown): string => (typeof value === 'string' ? value : '')
export const asNumber = (value: unknown): number | undefined => (typeof value === 'number' ? value : undefined)

/** `{ ...base, ...changes }`, for hot paths: V8 takes ten times as long to add a key to the first object of a spread. */
export const mergeObjects = <Base extends object, Changes extends object>(base: Base | undefined, changes: Changes) =>
  ({ ...EMPTY_OBJECT, ...base, ...changes }) as Omit<Base, keyof Changes> & Changes

/** The value of a JSON text, or undefined when it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}
