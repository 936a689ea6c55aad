// The leaderboard's scoring, as an `emend eval` scorer. The ground truth lists the accepted values of each parameter,
// with "" if it is optional. Types must match. String comparison ignores case, spaces and punctuation.

const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value)

const normalizeText = (text) =>
  text
    .toLowerCase()
    .replace(/[-_ ,./*^]/g, '')
    .replace(/'/g, '"')

function matchesMembers(expected, actual) {
  const names = new Set([...Object.keys(expected), ...Object.keys(actual)])
  return [...names].every((name) => {
    const acceptedValues = Object.hasOwn(expected, name) ? [expected[name]].flat() : []
    return Object.hasOwn(actual, name)
      ? acceptedValues.some((accepted) => matchesValue(accepted, actual[name]))
      : acceptedValues.includes('')
  })
}

function matchesValue(expected, actual) {
  if (isObject(expected)) return isObject(actual) && matchesMembers(expected, actual)
  if (Array.isArray(expected))
    return (
      Array.isArray(actual) &&
      actual.length === expected.length &&
      actual.every((item, index) => matchesValue(expected[index], item))
    )
  return typeof expected === 'string' && typeof actual === 'string'
    ? normalizeText(expected) === normalizeText(actual)
    : expected === actual
}

/** Calls may come in any order. */
function matchesCalls([expected, ...rest], calls) {
  if (!expected) return !calls.length
  const isMatch = (call) => call.name === expected.name && matchesValue(expected.arguments, call.arguments)
  return calls.some((call, index) => isMatch(call) && matchesCalls(rest, calls.toSpliced(index, 1)))
}

export default ({ expected, tool_calls }) => matchesCalls(expected, tool_calls)
