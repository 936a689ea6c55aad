// Detects calls in formats that no parser reads. A match costs one re-ask, and never becomes a call.
import { asObject } from '../../json/plain.js'
import type { ToolLookup } from '../call-formats/parser-state.js'
import { BODY_OPENERS, CALL_CLOSERS, OPENERS } from '../call-formats/wrappers.js'
import { MAX_FIXABLE_LENGTH } from '../syntax/cursor.js'
import { endsWithAnnouncement } from './announcements.js'
import { MAX_LOOKAHEAD_LENGTH, matchBodyPrefix } from './call-prefix.js'
import { introducesExample, mentionsIllustration } from './examples.js'
import { isAllowedBeforeCalls } from './intent.js'
import { buildTokenPattern, findImplicitReasoningEnd, removeReasoning } from './reasoning.js'

/** The most characters between a tool's name and a parameter's name. */
const WINDOW_LENGTH = 240
/** The same, for JSON arguments that precede the name. */
const JSON_WINDOW_LENGTH = 20_000
const MAX_OCCURRENCES = 50

/** A structured form has a bracket, a separator or a flag. */
const STRUCTURE = /[<[{(=:|@§]|--/
const OPENER = new RegExp(buildTokenPattern(OPENERS), 'g')
const CLOSER_AT_END = new RegExp(`(?:${buildTokenPattern(CALL_CLOSERS)})$`)
const FENCE = /^[ \t]*(`{3,16}|~{3,16})([^\n`]*)\n([\s\S]*?)(?:^[ \t]*\1[`~]*[ \t]*$|(?![\s\S]))/gm
const SOURCE_LANGUAGE = /^(?:[jt]sx?|javascript|typescript|py|python|c|cpp|go|rust|java|ruby|diff|html)\b/i
const QUOTATION =
  /`[^`\n]{1,400}`|^[ \t]*> .*|<(example|code|pre|blockquote|quote|tool_response|tools|!--)(?:>| )[\s\S]*?(?:<\/\1>|-->|(?![\s\S]))/gm
const PROSE = /\p{L}+,? \p{L}+,? \p{L}+,? \p{L}|\p{L}[.!?]\s/u
/** The sentence that leads to the name is an example, an instruction to the user, or a refusal. */
const NOT_A_CALL =
  /\b(?:for (?:example|instance)|you (?:would|could|can|might)|I (?:will not|won['’]t|refuse|decline))\b[^.!?]*$/i
const MARKUP_START = /<[^\s]|\[[A-Z[{]|\{\s*["'\w]|[⟦《【]/
const JSON_VALUE_START = /["']\s*:\s*["']$/
const JSON_STRING_VALUE = /:\s*"(?:[^"\\\n]|\\.)*"/g
const INTENT_SUBJECT = /\b(?:let me|I['’]ll|I will)\b(?! not)/i
const TOKEN_AT_END = /<[|｜][^<>\s]{1,40}[|｜]>\s?$/
const KEY = /(--|[:@$§▁])?([A-Za-z_][\w-]*)(?=(\\?["']|\*\*)?( ?[:=>]|<|\]|\s?[|→])?)/g

/** Whether `text` has call markup outside reasoning, code and quotations. For text in which no call was read. */
export function hasLeakedMarkup(text: string, tools: ToolLookup): boolean {
  if (text.length > MAX_FIXABLE_LENGTH || !STRUCTURE.test(text)) return false
  const names = [...(tools.listToolNames?.() ?? [])].filter((name) => name && text.includes(name))
  if (names.length === 0 && !CLOSER_AT_END.test(text.trimEnd().slice(-80))) return false
  const answer = removeQuotations(removeReasoning(text.slice(findImplicitReasoningEnd(text, 0) ?? 0)).trim())
  const openerIndex = answer.search(OPENER)
  const endsInCloser = openerIndex <= 0 && CLOSER_AT_END.test(answer.slice(-80))
  if (endsInCloser && (openerIndex === 0 || /(?:^|[\n>])<[^<\n]*$/.test(answer.slice(-80)))) return true
  // The scanner has already classified known markup after prose as an example or a quotation.
  const unclassifiedText = openerIndex > 0 ? answer.slice(0, findKnownMarkup(answer)) : answer
  return names.some((name) => hasStructuredCall(unclassifiedText, name, tools))
}

/** The index of the first opener that the scanner takes for the start of a call, or undefined. */
function findKnownMarkup(answer: string): number | undefined {
  for (const { 0: opener, index } of answer.matchAll(OPENER)) {
    // An opener that starts with a letter counts only at the start of a line.
    if (/^\w/.test(opener) && answer[index - 1] !== '\n') continue
    const bodyIndex = index + opener.length - (opener.endsWith('[') ? 1 : 0)
    const body = answer.slice(bodyIndex, bodyIndex + MAX_LOOKAHEAD_LENGTH)
    if (BODY_OPENERS.includes(opener) || matchBodyPrefix(body) === 'yes') return index
  }
  return undefined
}

/** Removes code and quotations, except a final data fence that is the whole answer or follows an intent. */
function removeQuotations(answer: string): string {
  const unfenced = answer.replace(FENCE, (fence: string, _, language: string, body: string, index: number) => {
    const isFinalData = index + fence.length === answer.length && !SOURCE_LANGUAGE.test(language)
    if (!isFinalData) return '…'
    const precedingText = answer.slice(0, index)
    const isCall = /^tool/i.test(language) || isAllowedBeforeCalls(precedingText)
    return isCall || endsWithAnnouncement(precedingText.trimEnd()) ? body : '…'
  })
  return unfenced.replace(QUOTATION, '…').trim()
}

function hasStructuredCall(answer: string, name: string, tools: ToolLookup): boolean {
  const parameters = asObject(asObject(tools.findTool(name)?.parameters).properties)
  let index = -1
  for (let count = 0; count < MAX_OCCURRENCES; count++) {
    index = answer.indexOf(name, index + 1)
    if (index < 0) return false
    const before = answer.slice(Math.max(0, index - WINDOW_LENGTH), index)
    const after = answer.slice(index + name.length, index + name.length + WINDOW_LENGTH)
    if (/[A-Za-z\d]$/.test(before) || /^\w/.test(after) || !isInStructure(before, after)) continue
    if (hasParameterKey(after, parameters)) return true
    // A tool without parameters has only the template tokens around its name as evidence.
    if (TOKEN_AT_END.test(before) && /^\s?(?:<[|｜]|\{\}|\(\))/.test(after)) return true
    // JSON members have no order, so the arguments may precede the name.
    if (!JSON_VALUE_START.test(before)) continue
    const members = answer.slice(Math.max(0, index - JSON_WINDOW_LENGTH), index).replace(JSON_STRING_VALUE, ':""')
    if (hasParameterKey(members.slice(-WINDOW_LENGTH).replace(/^[^{]*/, ''), parameters)) return true
  }
  return false
}

/** Whether the name between `before` and `after` is neither part of a sentence nor introduced as an example. */
function isInStructure(before: string, after: string): boolean {
  const lineIndex = before.lastIndexOf('\n') + 1
  const line = before.slice(lineIndex)
  // An intent supersedes the text before it: "That did not run. Let me retry."
  if (mentionsIllustration(before.split(INTENT_SUBJECT).at(-1) ?? '') || NOT_A_CALL.test(before)) return false
  if (introducesExample(before.slice(0, lineIndex))) return false
  // After a long JSON member, the window holds only the end of that member's value.
  if (before.length === WINDOW_LENGTH && /["}\]],\s*"\w+"\s*:\s*"$/.test(before)) return true
  const linePrefix = MARKUP_START.test(line) ? line : line.replace(/^.*\p{L}[.!] /u, '')
  // A table row or list item that describes the tool, or a sentence whose subject it is.
  if (/^\s*(?:\| |[-*] \**$)/.test(line) || (linePrefix === '' && /^ \p{L}+ \p{L}+ /u.test(after))) return false
  const endsSentence = /^[^\n]*\p{L}[.!?](?:\n|$)/u.test(after)
  if (MARKUP_START.test(linePrefix)) return !(endsSentence && /^\p{L}+ /u.test(linePrefix))
  const isSentence = endsSentence && /\p{L} /u.test(linePrefix)
  return !isSentence && (!PROSE.test(linePrefix) || /[:.] $/.test(linePrefix))
}

/** Whether `text` has one of `parameters` as a key, with no prose before it. */
function hasParameterKey(text: string, parameters: object): boolean {
  for (const { 1: sigil, 2: key = '', 3: quote, 4: separator, index } of text.matchAll(KEY)) {
    const isKey = sigil || separator || (quote && /=\s?["']$/.test(text.slice(0, index)))
    if (isKey && Object.hasOwn(parameters, key))
      return !PROSE.test(text.slice(0, index).replace(/"[^"\n]*"|>[^<>\n]*<\//g, '""'))
  }
  return false
}
