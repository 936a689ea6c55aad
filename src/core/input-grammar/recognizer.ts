// An Earley recognizer over characters. It tries every tokenization, so it accepts whatever a greedy lexer accepts.
import type { Automaton, CharacterState, State } from './automaton.js'

export type Recognition =
  | { status: 'valid' | 'step_limit' }
  /** `index` is the first character that no parse accepts, or the text's length if the text is incomplete. */
  | { status: 'invalid'; index: number; expectedTokens: string[] }

/** One invocation of a rule, shared by all callers at the same text index. */
interface Frame {
  callers: Thread[]
  /** The text index at which each state was last reached. */
  visitedIndexes: Map<State, number>
  returnIndex: number
}

interface Thread<S = State> {
  state: S
  frame: Frame
}

const BASE_STEPS = 20_000
const STEPS_PER_CHARACTER = 50
const MAX_STEPS = 5_000_000

const createFrame = (): Frame => ({ callers: [], visitedIndexes: new Map(), returnIndex: -1 })

/** Follows every transition that reads no character, and returns the threads that read one. Empties `pending`. */
function expandThreads(pending: Thread[], index: number, budget: { steps: number }): Thread<CharacterState>[] {
  const threads: Thread<CharacterState>[] = []
  const frames = new Map<State, Frame>()
  for (let thread = pending.pop(); thread && --budget.steps >= 0; thread = pending.pop()) {
    const { state, frame } = thread
    if (frame.visitedIndexes.get(state) === index) continue
    frame.visitedIndexes.set(state, index)
    if (state.op === 'character') threads.push({ state, frame })
    else if (state.op === 'split') for (const target of state.targets) pending.push({ state: target, frame })
    else if (state.op === 'return') {
      frame.returnIndex = index
      for (const caller of frame.callers) pending.push(caller)
    } else {
      const callee = frames.get(state.entry) ?? createFrame()
      const caller = { state: state.next, frame }
      frames.set(state.entry, callee)
      callee.callers.push(caller)
      pending.push({ state: state.entry, frame: callee })
      // The rule has already matched the empty string here.
      if (callee.returnIndex === index) pending.push(caller)
    }
  }
  return threads
}

function createMismatch(index: number, threads: readonly Thread<CharacterState>[]): Recognition {
  return { status: 'invalid', index, expectedTokens: [...new Set(threads.map(({ state }) => state.token))] }
}

export function recognizeText({ entry }: Automaton, text: string): Recognition {
  const budget = { steps: Math.min(BASE_STEPS + STEPS_PER_CHARACTER * text.length, MAX_STEPS) }
  const root = createFrame()
  let expansionIndex = 0
  let threads = expandThreads([{ state: entry, frame: root }], expansionIndex, budget)
  let previousMatches: Thread<CharacterState>[] = []
  for (let index = 0; index < text.length && budget.steps >= 0; ) {
    const codePoint = text.codePointAt(index) as number
    const matches = threads.filter(({ state }) => state.set.has(codePoint))
    if (!matches.length) return createMismatch(index, threads)
    index += codePoint > 0xffff ? 2 : 1
    // A character test costs a fraction of a transition.
    budget.steps -= threads.length / 4
    // Inside a repetition such as `.*`, the same threads match again and expand to the same result.
    const isRepeated =
      matches.length === previousMatches.length &&
      matches.every(
        ({ state, frame }, at) => state === previousMatches[at]?.state && frame === previousMatches[at].frame,
      )
    if (isRepeated) continue
    previousMatches = matches
    expansionIndex = index
    threads = expandThreads(
      matches.map(({ state, frame }) => ({ state: state.next, frame })),
      index,
      budget,
    )
  }
  if (budget.steps < 0) return { status: 'step_limit' }
  return root.returnIndex === expansionIndex ? { status: 'valid' } : createMismatch(text.length, threads)
}
