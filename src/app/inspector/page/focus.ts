// Keeps the keyboard focus on a visible element when a detail opens or closes.
import { useLayoutEffect, useRef } from 'preact/hooks'
import type { PageLocation } from './location.js'

const findVisible = (selector: string) =>
  [...document.querySelectorAll<HTMLElement>(selector)].find((element) => element.checkVisibility())

/** Focuses the row of `id`, or else the selected or first row. Returns false if no row is visible. */
export function focusRow(id?: string): boolean {
  const row =
    (id && findVisible(`[data-row="${CSS.escape(id)}"]`)) ||
    (findVisible('[data-row][aria-current=true]') ?? findVisible('[data-row]'))
  row?.focus()
  return row !== undefined
}

/** In a narrow window the list and the pane replace each other, which hides the focused element. */
export function useFocusOnNavigation({ view, id }: PageLocation): void {
  const previous = useRef({ view, id })
  useLayoutEffect(() => {
    const { view: previousView, id: previousId } = previous.current
    previous.current = { view, id }
    if (view === previousView && id === previousId) return
    document.querySelector('main')?.scrollTo(0, 0)
    const focused = document.activeElement
    const hasVisibleFocus = focused !== document.body && focused?.checkVisibility()
    if (id && !hasVisibleFocus) findVisible('.pane')?.focus({ preventScroll: true })
    else if (!id && view === previousView && (!hasVisibleFocus || focused?.closest('.pane'))) focusRow(previousId)
  }, [view, id])
}
