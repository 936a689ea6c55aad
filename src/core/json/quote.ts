/** Truncates `text` to `maxLength` code units including the ellipsis, without splitting a surrogate pair. */
export function truncateText(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength - 1).replace(/[\ud800-\udbff]$/, '')}…`
}

/** Formats `value` as truncated, single-line JSON for use in a message. */
export function quoteValue(value: unknown, maxLength = 80): string {
  if (typeof value === 'string') return JSON.stringify(truncateText(value, maxLength))
  return truncateText(JSON.stringify(value) ?? 'nothing', maxLength)
}
