// Finds natural-language text next to unparseable markup, whose end index is unknown.
import { OPENERS, WRAPPER_CLOSERS } from '../call-formats/wrappers.js'
import { isAllowedAfterCalls, isAllowedBetweenCalls } from './intent.js'
import { buildTokenPattern } from './reasoning.js'

const DELIMITER = new RegExp(
  `${buildTokenPattern(OPENERS)}|(${buildTokenPattern([...WRAPPER_CLOSERS, '</function>', '</invoke>', '</｜DSML｜invoke>'])})`,
  'g',
)
/** Words after a closing bracket, or at the start of a line. */
const SENTENCE_START =
  /(?:[}\])][\s`,.，。]{0,12}|\n[ *_(>-]{0,4})(?:\p{L}+(?:[,.!:]? |['’])\p{L}|[a-z]+[.!?](?:\s|$)|[^\P{L}a-z])/iu
/** More markup, or the remainder of a value. */
const MARKUP_FRAGMENT = /^\s*(?:[{}[\]]|<[^>]*$|```\s*$)/

/** Whether `text`, which starts with malformed markup, also has sentences that are not on the allowlist. */
export function hasUnrecognisedText(text: string): boolean {
  let segmentStart = 0
  let isInsideMarkup = true
  const isUnrecognised = (segment: string, isAllowed: (segment: string) => boolean): boolean =>
    isInsideMarkup || MARKUP_FRAGMENT.test(segment) ? SENTENCE_START.test(segment) : !isAllowed(segment)
  for (const delimiter of text.matchAll(DELIMITER)) {
    const isCloser = delimiter[1] !== undefined
    const segment = text.slice(segmentStart, delimiter.index)
    if (!isCloser && isUnrecognised(segment, isAllowedBetweenCalls)) return true
    isInsideMarkup = !isCloser
    segmentStart = delimiter.index + delimiter[0].length
  }
  return isUnrecognised(text.slice(segmentStart), isAllowedAfterCalls)
}
