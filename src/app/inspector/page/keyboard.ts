import { focusRow } from './focus.js'
import { VIEWS } from './location.js'

const OFFSET_BY_KEY: Record<string, number> = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 }
const findElement = (selector: string) => document.querySelector<HTMLElement>(selector)

function moveRowFocus(offset: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>('[data-row]')]
  const focusedIndex = rows.indexOf(document.activeElement as HTMLElement)
  const currentIndex =
    focusedIndex >= 0 ? focusedIndex : rows.findIndex((row) => row.getAttribute('aria-current') === 'true')
  const nextRow = rows[currentIndex < 0 ? 0 : currentIndex + offset]
  nextRow?.focus()
  // A visible detail pane follows the focus. Otherwise Enter opens the row.
  if (nextRow?.closest('.split') && findElement('.pane')?.offsetParent) nextRow.click()
}

export function handleKeyDown(event: KeyboardEvent): void {
  const { key } = event
  const target = event.target as HTMLElement
  if (event.ctrlKey || event.metaKey || event.altKey) return
  if (target.matches('input, select')) {
    if (key === 'Escape' && !target.closest('.key-form') && !focusRow()) target.blur()
    return
  }
  const offset = OFFSET_BY_KEY[key]
  const view = VIEWS[Number(key) - 1]
  if (offset && (key.length === 1 || target.matches('[data-row]'))) moveRowFocus(offset)
  else if (view) location.hash = `#/${view}`
  else if (key === '/') findElement('input[type=search]')?.focus()
  else if (key === 'p') findElement('.polling-toggle')?.click()
  else if (key === 'Escape') findElement('.back-link')?.click()
  else return
  event.preventDefault()
}
