/**
 * Starts a Messages `signature` or a Responses `encrypted_content` that emend wrote for a translated upstream. No
 * provider accepts such a value.
 */
export const WRAPPED_REASONING_PREFIX = 'emend:'
