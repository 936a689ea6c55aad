/** One failure of a response to satisfy its contract. */
export interface Violation {
  /** A snake_case identifier from a fixed set, because it is a metric label. */
  kind: string
  /** JSON Pointer to the invalid value, within the content or the arguments of a tool call. */
  path: string
  /** Feedback for the model: the location, the actual value and the allowed values. It may quote the response. */
  message: string
  /** `path` with `*` for each array index and each key that the schema does not declare. Safe to store. */
  pathPattern: string
  /** The allowed values, as one sentence that does not quote the response. Safe to store. */
  rule: string
  /** The index of the invalid call among the tool calls of the response. */
  call?: number
  /** The name of the tool or command whose arguments are invalid. */
  tool?: string
  /** The name of the route check that reported the violation. */
  check?: string
}
