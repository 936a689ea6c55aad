import type { RequestContext } from './request-context.js'

/**
 * The requests whose responses are not yet closed. An array and not a Set: a Set's outgrown hash tables keep deleted
 * entries reachable, which promotes every request to the old generation and costs a third of a bare relay's CPU.
 */
export class ActiveRequests {
  readonly contexts: RequestContext[] = []

  add(context: RequestContext): void {
    context.activeIndex = this.contexts.push(context) - 1
  }

  /** Does nothing if `context` was already removed. */
  delete(context: RequestContext): void {
    if (this.contexts[context.activeIndex] !== context) return
    const last = this.contexts.pop() as RequestContext
    if (last === context) return
    last.activeIndex = context.activeIndex
    this.contexts[last.activeIndex] = last
  }
}
