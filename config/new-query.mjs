// A check for multi-hop.yaml: no search query may nearly repeat an earlier one.
const OVERLAP_THRESHOLD = 0.8
const ARTICLES = new Set(['a', 'an', 'the'])

const getWords = (query) =>
  new Set(
    query
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu)
      ?.filter((word) => !ARTICLES.has(word)),
  )

/** The F1 score of two queries' words: 1 when they are the same, 0 when they share none. */
function computeOverlap(firstQuery, secondQuery) {
  const [firstWords, secondWords] = [getWords(firstQuery), getWords(secondQuery)]
  return (2 * [...firstWords].filter((word) => secondWords.has(word)).length) / (firstWords.size + secondWords.size)
}

const getQueries = (calls = []) =>
  calls.filter(({ name }) => name === 'search').map((call) => String(call.arguments?.query ?? ''))

/** @type {import('emend').CheckModule} */
export default ({ tool_calls, messages }) => {
  const previousQueries = messages.flatMap((message) => getQueries(message.tool_calls))
  for (const query of getQueries(tool_calls)) {
    const duplicate = previousQueries.find((previous) => computeOverlap(query, previous) >= OVERLAP_THRESHOLD)
    if (duplicate) return { pass: false, feedback: `You have already searched for ${JSON.stringify(duplicate)}.` }
    previousQueries.push(query)
  }
  return { pass: true }
}
