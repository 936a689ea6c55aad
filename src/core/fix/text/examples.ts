// Recognises examples and refusals, which need no re-ask. A false match loses a real call, so each pattern matches a
// whole sentence. Unrecognised text is safe: it becomes `unconfirmed_call`.
import { joinPatterns, splitSentences } from './sentences.js'

const CALL_NOUN = '(?:(?:tool |function )?calls?|commands?|format|syntax|markup)'

const EXAMPLE_INTRODUCTION = joinPatterns(
  /(?:for (?:example|instance|illustration)|e\.g\.|(?:an? )?example|usage)/,
  new RegExp(
    `(?:(?:here|this)(?: is|'s) )?(?:an?|one|another) (?:example|sample)(?: (?:of (?:an?|the) )?${CALL_NOUN})?`,
  ),
  new RegExp(`(?:it|that|(?:an?|the) ${CALL_NOUN}) (?:would|might|could) look (?:something )?like(?: this)?`),
  new RegExp(`the ${CALL_NOUN} would be`),
  /the (?:format|syntax) (?:is|looks like this)(?: as follows)?/,
  new RegExp(
    `(?:here(?: is|'s)|let me show you) (?:how|what) (?:it|(?:an?|the) ${CALL_NOUN}) (?:would look|looks)(?: like)?`,
  ),
  /zum beispiel|beispiel|par exemple|por ejemplo|por exemplo|(?:per|ad) esempio|bijvoorbeeld|na przykład|например/,
  /例如|比如|示例|例えば|예를 들어/,
)
const REFUSAL = new RegExp(
  "I(?: will not| won't|'ll not| refuse[d]? to| declined? to| did not| didn't|(?: am|'m) not going to) " +
    `(?:run|execute|send|call|invoke|make)(?: (?:this|these|the following)(?: ${CALL_NOUN})?)?`,
)
// A refusal that ends in a full stop may refer to something other than the markup after it.
const INTRODUCTION = new RegExp(`^(?:${EXAMPLE_INTRODUCTION} ?[.,:：，]?|${REFUSAL.source}:?)$`, 'i')
const DISCLAIMER =
  /^\s*(?:that|this)(?: is|['’]s| was) (?:just |only |merely )?an (?:example|illustration)\s*(?:[.!]|$)/i

/** Whether the last sentence of `precedingText` presents the markup after it as an example or a refused call. */
export const introducesExample = (precedingText: string): boolean =>
  INTRODUCTION.test(splitSentences(precedingText).at(-1) ?? '')

/** Whether `followingText` starts by stating that the markup before it is an example. */
export const startsWithDisclaimer = (followingText: string): boolean => DISCLAIMER.test(followingText)

/** Whether `text` suggests anywhere that a call is only illustrated. Sufficient for a re-ask, not for skipping one. */
export const mentionsIllustration = (text: string): boolean =>
  /\b(?:an example|illustrat|hypothetical|simulat|would look|(?:not|never|\w+n['’]t)(?: \w+){0,2} (?:run|ran|execut))/i.test(
    text,
  )
