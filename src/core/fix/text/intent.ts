// The allowlist of text that may surround a call written as text. It is independent of the call's format.
import { hasQualifyingContext, isEnglishIntent, isProgressNotice } from './intent-english.js'
import { removeReasoning } from './reasoning.js'
import { splitSentences } from './sentences.js'
import { findToolResult } from './tool-results.js'

/** Longer sentences are not recognised, which bounds the cost of the patterns. */
const MAX_SENTENCE_LENGTH = 320
/** How many characters before the markup are examined. */
const MAX_CONTEXT_LENGTH = 1200

/**
 * Other languages: lookups only, and `statement` must match all of the text before the markup.
 * `qualifier` matches negations, conditions, deferrals and references to the user's consent.
 */
const LANGUAGES: readonly { statement: RegExp; qualifier?: RegExp }[] = [
  {
    statement:
      /^(?:(?:好的?|当然|没问题)[，,。！])?(?:我来|让我来?|我现在|我马上|我这就)(?:[帮为][你您])?(?:查询|查看|检查|搜索|查找|获取|读取|查)[\p{L}\d_. ]{0,30}[。：:]?$/u,
    qualifier: /[不没别勿未无非若如假后再等待吗呢吧例示但才需请]|确认|同意|批准|允许|授权|的话/,
  },
  { statement: /^(?:[\p{Script=Han}\p{Script=Katakana}ーの]{1,20}を)?(?:検索|取得|お調べ)します[。：:]?$/u },
  {
    statement:
      /^(?:(?:gerne?|klar|okay)[,.!] )?ich (?:(?:sehe|schaue) (?:(?:das|sofort|kurz|jetzt|mal) ){0,3}nach|(?:über)?prüfe das(?: (?:sofort|kurz|jetzt))?)[.:!]?$/i,
  },
  {
    statement:
      /^(?:¡?claro[,.!] )?(?:voy a|déjame|permíteme) (?:consultar|buscar|comprobar|verificar)(?:lo| (?:el|la|los|las) \p{L}+(?: (?:de|en) \p{L}+)?)?(?: ahora)?[.:]?$/iu,
    qualifier: /ejemplo|llamada|permiso/i,
  },
  {
    statement:
      /^(?:bien sûr[,.!] )?je vais (?:vérifier|chercher|rechercher|consulter)(?: cela| (?:le |la |les |l')\p{L}+(?: (?:de|à) \p{L}+)?)?(?: maintenant)? ?[.:]?$/iu,
    qualifier: /exemple|appel|autorisation/i,
  },
  {
    statement:
      /^(?:claro[,.!] )?vou (?:consultar|buscar|procurar|verificar)(?: isso| [oa]s? \p{L}+(?: (?:d[eoa]|em) \p{L}+)?)?(?: agora)?[.:]?$/iu,
    qualifier: /exemplo|chamada|permissão/i,
  },
  { statement: /^сейчас (?:я )?(?:проверю|посмотрю|поищу|узнаю)[.:]?$/i },
]

const isIntentSentence = (sentence: string): boolean =>
  sentence.length <= MAX_SENTENCE_LENGTH && (isProgressNotice(sentence) || isEnglishIntent(sentence))

/** Whether `precedingText`, all of the response before its first call, is blank or ends in a statement of intent. */
export function isAllowedBeforeCalls(precedingText: string): boolean {
  const text = removeReasoning(precedingText)
  const trimmedText = text.trim()
  if (trimmedText === '') return true
  // An indented block is Markdown code, and a call after a fabricated result depends on that result.
  if (/\n(?: {4}|\t)[ \t]*$/.test(text.slice(-80)) || findToolResult(text) >= 0) return false
  if (LANGUAGES.some(({ statement, qualifier }) => statement.test(trimmedText) && !qualifier?.test(trimmedText)))
    return true
  const sentences = splitSentences(trimmedText.slice(-MAX_CONTEXT_LENGTH))
  // A progress notice does not override the sentence before it: "I need your approval. One moment."
  while (sentences.length > 1 && isProgressNotice(sentences.at(-1) ?? '')) sentences.pop()
  return isIntentSentence(sentences.pop() ?? '') && !hasQualifyingContext(sentences.join(' '))
}

function hasOnlySentences(text: string, isAllowed: (sentence: string) => boolean): boolean {
  const answerText = removeReasoning(text).trim()
  return answerText.length <= MAX_CONTEXT_LENGTH && splitSentences(answerText).every(isAllowed)
}

/** Whether `text`, between two calls, is blank or holds only statements of intent. */
export const isAllowedBetweenCalls = (text: string): boolean => hasOnlySentences(text, isIntentSentence)

/** Whether `text`, after the last call, is blank or holds only progress notices. */
export const isAllowedAfterCalls = (text: string): boolean => hasOnlySentences(text, isProgressNotice)
