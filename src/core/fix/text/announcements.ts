// Recognises text that ends by announcing an action. A match costs one re-ask and never runs a call, so this
// allowlist is wider than the one in intent.ts.
import { isAllowedBeforeCalls } from './intent.js'
import { isProgressNotice, toAlternation, VERB } from './intent-english.js'
import { joinPatterns, splitSentences } from './sentences.js'

const MAX_TAIL_LENGTH = 1200
const MAX_SENTENCE_LENGTH = 320
const MAX_SHORT_TEXT_LENGTH = 80

/** A list item is a step of a plan. A heading, quotation, table row or indented line is not the model's own statement. */
const MARKDOWN_BLOCK = /^(?: {4}|\t|\s*(?:[-*+•] |[#>|]|\**(?:step )?\d+[.):]))/i
/** A cheap precondition of the patterns: a subject, a trailing colon or ellipsis, or a Cyrillic or CJK character. */
const ANNOUNCEMENT_HINT =
  /\b(?:let(?: me|['’]s)|I(?:['’](?:ll|m)| will| am| need| should| have to| must)|time to|proceeding|m?ich|vais|moi|vo[uy]|(?:déja|permíte|deixe-)me|(?:ah)?ora|adesso|fammi)\b|(?:[:…]|\.\.\.| now\.)$|[\u0400-\u04ff\u3040-\ud7a3：]/i

const FILLER = toAlternation(`
  ok okay sure alright right great good perfect yes now first next so also and but actually wait hmm+ ah oh well instead`)
const ADVERB = toAlternation(`
  now first next also just still actually quickly carefully simply directly manually go_ahead_and go_back_and proceed_to try_to`)
const ACTION = `(?:${VERB}|${toAlternation(`
  dig trace understand figure_out confirm validate wire adjust correct revert restore rewrite rebuild reinstall redo re-?check insert
  append import extract merge rebase lint format print kill reproduce diagnose identify resolve address tackle handle finish
  continue(?=[.:!]|_with) proceed(?=[.:!]|_with) make_sure make_th(?:e|ese|ose|at|is) take_another_look grab peek switch`)})`
const CLAUSE_START = `(?:^|, so |; | [-–—] |—)(?:${FILLER}[,!]? ){0,3}(?:(?:to|before \\w+ing) [^,]{1,160}, )?`
const SUBJECT = "(?:let me|let's|I'll|I will|I(?:'m| am)(?: now)? going to)"
const NECESSITY = `(?:I (?:${ADVERB} )?(?:need to|have to|should|must)|time to|proceeding to)`
const ENGLISH_ACTION = new RegExp(`${CLAUSE_START}(?:${SUBJECT}|${NECESSITY}) (?:${ADVERB} ){0,3}${ACTION}\\b`, 'i')
/** With nothing after the colon, the verb does not matter. */
const ENGLISH_LEAD_IN = new RegExp(`(?:${CLAUSE_START}${SUBJECT} |^(?:now|next),? (?:for|on to|onto) the ).*:$`, 'i')

/** The action waits for the user, is the user's own, or is a standing promise. */
const ENGLISH_DEFERRAL = new RegExp(
  `\\b${joinPatterns(
    /(?:if|unless|once|when(?:ever)?|until|after|before|as soon as|should|whether|what|which|with) (?:you|your|we)/,
    /(?:once|when(?:ever)?|as soon as) (?:\S+ ){0,3}(?:is|are|has|have|approved|confirmed|ready|done|\w+s)|if (?:needed|necessary|so|that)/,
    /let me know|tell me|say (?:so|the word)|your (?:approval|confirmation|permission|go-ahead|ok|okay|reply|answer)|a?wait(?:ing)? (?:for|your)/,
    /later|tomorrow|next time|from now on|going forward|in (?:the )?future|check back|(?:get|come) back to|see you|see how it goes/,
    /call (?:you|it a day)|try my best|(?:write|continue) in [A-Z]\w+(?=\.$)/,
  )}\\b`,
  'i',
)
/** An earlier sentence asks the user for something, or presents the text as a plan. */
const ENGLISH_HANDOVER =
  /\b(?:you|your|shall I|should I|want me)\b[^.!?]*\?|\b(?:let me know|tell me|send me|please|say the word|(?:if|once|when) you|approv|(?:my|the|proposed) plan\b|plan:)/i
const PLAN_CONCLUSION = /^(?:finally|lastly),? /i
const LATER_STEP = /^(?:then|after that),? I(?:'ll| will| can) /i

/** First-person statements of an immediate action in other languages. */
const OTHER_ACTION = new RegExp(
  joinPatterns(
    /(?:让我们?|我们?(?:来|先|将|现在|马上|这就|需要|再))[^，。]{0,12}?(?:查|看|读|运行|执行|搜索|修改|修复|更新|创建|调用|获取|测试|编辑|添加|安装|打开)/,
    /(?:確認|実行|検索|修正|調査|取得)し(?:てみ)?ます(?<![^で私]は[^。]{0,60})[。.]?$|(?:見|調べ|読ん)[てで]みま(?:す|しょう)[。.]?$/,
    /(?:확인|실행|검색|수정|살펴|읽어)\S{0,3} ?\S{0,2}(?:겠습니다|게요)\.?$/,
    /\b(?:lass(?:en sie)? mich|ich werde) .*(?:prüfen|schauen|sehen|lesen|suchen|ausführen|öffnen|ändern|beheben|starten)\.?$/,
    /\b(?:ich (?:schaue|prüfe|überprüfe|lese|suche|führe|öffne)|(?:jetzt|nun|zuerst) (?:schaue|prüfe|lese|suche|führe|öffne) ich)\b/,
    /\b(?:je vais|laisse[z]?-moi) (?:(?:maintenant|d'abord|le|la|les) )?(?:vérifier|lire|chercher|rechercher|exécuter|lancer|examiner|regarder|modifier|corriger|ouvrir|créer|consulter)/,
    /\b(?:voy a|déjame|permíteme|vou|deixe-me) (?:(?:agora|primeiro) )?(?:revisar|verificar|comprobar|leer|ler|buscar|procurar|e[jx]ecutar|rodar|abrir|modificar|corr[ei]gir|cr[ei]ar|consultar)/,
    /\b(?:(?:ora|adesso) (?:controllo|verifico|leggo|eseguo|cerco)|ahora (?:ejecuto|reviso|leo|busco)|fammi (?:controllare|verificare))\b/,
    /(?:^|\s)(?:проверю|посмотрю|поищу|запущу|прочитаю|открою|исправлю|давай(?:те)? (?:проверим|посмотрим|запустим))/,
  ),
  'i',
)
const OTHER_DEFERRAL =
  /如果|若|请|的话|确认后|稍后|之后|ください|場合|たら|れば|[시으]면|주세요|\b(?:wenn|falls|sobald|später|si|dès que|quand|cuando|en cuanto|se|quando|assim que)\b|если|когда|позже/iu

/** Whether the last sentence of `text` says that the model acts now. `text` has no reasoning or trailing whitespace. */
export function endsWithAnnouncement(text: string): boolean {
  const tail = text.slice(-MAX_TAIL_LENGTH)
  const lastLine = tail.slice(tail.lastIndexOf('\n') + 1)
  const ending = lastLine.slice(-MAX_SENTENCE_LENGTH)
  const hasHint = ANNOUNCEMENT_HINT.test(ending)
  if ((!hasHint && text.length > MAX_SHORT_TEXT_LENGTH) || MARKDOWN_BLOCK.test(lastLine)) return false
  if (text.split('```').length % 2 === 0) return false
  if (!hasHint) return isAllowedBeforeCalls(tail)

  const sentences = splitSentences(tail)
  while (sentences.length > 1 && isTrailingRemark(sentences.at(-1) ?? '')) sentences.pop()
  const sentence = sentences.pop() ?? ''
  if (sentence.length > MAX_SENTENCE_LENGTH || /[?？]$/.test(sentence)) return false
  const isLeadIn = /[:：]$/.test(sentence)
  const isDocument = /^(?:#+ |```)/m.test(text)
  if (OTHER_ACTION.test(sentence)) return !OTHER_DEFERRAL.test(lastLine) && !/[?？]$/.test(sentences.at(-1) ?? '')
  // In a language with no patterns, only the colon shows that something was to follow.
  if (isLeadIn && !isDocument && /[^\P{L}a-z]/iu.test(sentence)) return true

  // "We" and "let's" in a document with headings or code address the reader of a tutorial.
  if (isDocument && !/\b(?:I|me)\b/.test(lastLine)) return false
  if (ENGLISH_DEFERRAL.test(sentence) || (PLAN_CONCLUSION.test(sentence) && /\bI(?:'ll| will)/.test(sentences.join())))
    return false
  if (isAllowedBeforeCalls(tail)) return true
  if (!isLeadIn && ENGLISH_HANDOVER.test(sentences.join(' '))) return false
  return ENGLISH_ACTION.test(sentence) || ENGLISH_LEAD_IN.test(sentence)
}

const isTrailingRemark = (sentence: string): boolean => isProgressNotice(sentence) || LATER_STEP.test(sentence)
