export const computeQuantile = (values, fraction) =>
  values.toSorted((a, b) => a - b)[Math.ceil(fraction * values.length) - 1]

/** At most three significant digits, except that the integer part is never rounded. */
export const formatNumber = (value) =>
  value.toLocaleString('en', { maximumFractionDigits: value >= 100 ? 0 : value >= 10 ? 1 : 2 })

/** The first row is the header. Columns after the first are aligned right. */
export function formatMarkdownTable(rows) {
  const widths = rows[0].map((_, index) => Math.max(3, ...rows.map((row) => row[index].length)))
  const separator = widths.map((width, index) => (index ? ':'.padStart(width, '-') : '-'.repeat(width)))
  const formatRow = (row) =>
    `| ${row.map((cell, index) => cell[index ? 'padStart' : 'padEnd'](widths[index])).join(' | ')} |`
  return rows.toSpliced(1, 0, separator).map(formatRow).join('\n')
}

/** The entries named in the comma-separated `list`, or all entries if it is undefined. Exits on an unknown name. */
export function selectEntries(optionsByName, list, option) {
  const names = list?.split(',').map((name) => name.trim()) ?? Object.keys(optionsByName)
  const unknownName = names.find((name) => !Object.hasOwn(optionsByName, name))
  if (unknownName === undefined) return Object.entries(optionsByName).filter(([name]) => names.includes(name))
  console.error(`--${option} does not accept "${unknownName}". Valid values: ${Object.keys(optionsByName).join(', ')}.`)
  process.exit(2)
}
