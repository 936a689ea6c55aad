// English statements of intent: an anchored subject, an allowlisted verb, and an object with no qualifying word.
import { joinPatterns } from './sentences.js'

export const toAlternation = (words: string): string =>
  `(?:${words.trim().split(/\s+/).join('|').replaceAll('_', ' ')})`

const READ_VERB = toAlternation(`
  check double-check look take_a_look take_a_closer_look take_a_quick_look have_a_look see(?=_) read re-read search find fetch
  get retrieve list query inspect examine explore investigate verify view open scan grep browse locate analy[sz]e review
  calculate compute convert determine count compare gather pull_up ping track load test debug`)
/** Verbs whose object may be the call itself, as in "run this command". */
const INVOKE_VERB = toAlternation(`
  run re-?run execute call invoke use try(?!_to\\b) retry issue perform
  make(?=_(?:th(?:e|is|at|ese)|an?)(?:_[a-z]+){0,2}_(?:call|change|edit|fix|update|booking|reservation))`)
const WRITE_VERB = toAlternation(`
  do(?=_(?:that|this|it|so|an?(?:_quick|_web)?_(?:search|lookup|check))\\b) create write add update edit modify change fix apply patch replace rename move copy delete remove install build
  compile start restart launch deploy commit push pull clone download upload save send set turn switch book reserve
  schedule order cancel_(?:the|your) stop_the submit generate implement refactor configure enable disable close clean_up
  play translate record navigate click take_care_of`)
export const VERB = `(?:${READ_VERB}|${INVOKE_VERB}|${WRITE_VERB})`
const READ_GERUND = toAlternation('checking looking searching fetching reading listing querying retrieving getting')
const GERUND = `(?:${READ_GERUND}|${toAlternation(`
  running calling executing invoking creating writing updating editing applying installing opening sending booking`)})`

const INTERJECTION = toAlternation(`
  ok okay sure sure_thing certainly of_course absolutely alright all_right right great good perfect excellent yes
  got_it understood no_problem thanks now first next finally so also and`)
const ADVERBS = `(?:${toAlternation(`
  now first next also just quickly immediately go_ahead_and proceed_to proceed_and try_to help_you`)} ){0,3}`
const SUBJECT = "(?:let me|let's|let us|(?:I|we)(?:'ll| will)|(?:I'm|I am|we're|we are)(?: now)? going to)"
const CLAUSE_PREFIX = `^(?:${INTERJECTION}(?:,| ?[-–—])? ){0,3}(?<purpose>(?:in order )?to [^,]{1,160}, )?`

const STATEMENTS = [
  `${SUBJECT} ${ADVERBS}(?:(?:start|begin|continue|proceed) (?:by|with) [a-z]+ing(?<=${GERUND}|exploring|examining)|${VERB})`,
  `(?:I|we)(?:'ll| will)? ${ADVERBS}need to ${ADVERBS}(?:${READ_VERB}|use|call)`,
  `(?:I'm|I am) (?:now )?${GERUND}`,
  // Without a subject, a gerund may start a warning: "Running this deletes the table."
  `${GERUND}(?=(?: (?:the|your|for|up))?(?: [^ ]+){0,2} now[.!:]?$|(?: [^ ]+){0,4}(?:\\.\\.\\.|…)$|:$)`,
  `${READ_GERUND}(?= (?:the|your|for|up|at)(?: [^ ]+){1,2}$|\\.$)`,
].map((statement) => new RegExp(`${CLAUSE_PREFIX}(?<verb>${statement})(?<object>(?:[ ,.!:…].*)?)$`, 'i'))

const buildWordPattern = (...patterns: RegExp[]): RegExp => new RegExp(`\\b${joinPatterns(...patterns)}\\b`, 'i')

const CONSENT =
  /confirm\w*|approv\w*|consent\w*|permissions?|authori[sz]\w*|sign[- ]?off|go-ahead|green light|say-so|a?wait\w*|pending/
const ILLUSTRATION = /examples?|samples?|hypothetical\w*|illustrat\w*|demo\w*|pretend\w*|imagin\w*|suppos\w*|simulat\w*/
const CONDITION = /if|unless|once|when|whenever|until|till|provided that|providing|assuming|as (?:soon|long) as|in case/

/** Words that negate, defer or condition the action, or make it an illustration. */
const QUALIFIER = buildWordPattern(
  CONSENT,
  ILLUSTRATION,
  CONDITION,
  /no|not|never|none|nothing|neither|nor|without|cannot|\w+n't|instead|rather|but|except|only|although|though|however/,
  /after\w*|before\w*|upon|later|soon|tomorrow|tonight|eventually|someday|another time|next time|subject to|depending/,
  /(?:on|at|with|following|given) your|your (?:ok|okay|word|signal|review|reference|reply|answer|input|records)|in (?:an?|\d+) (?:minute|hour|day|week|while)s?/,
  /would|could|should|might|may|must|maybe|perhaps|\w+'d|will|is|are|was|were|you\S*(?<!your)|yourself|please/,
  /ok|okay|acceptable|safe|unsafe|dangerous|risky|malicious|suspicious|injected|ready|avoid\w*|refus\w*|declin\w*|skip\w*|ignor\w*/,
  /show\w*|explain\w*|describ\w*|preview\w*|draft\w*|propos\w*|suggest\w*|templates?|syntax|markup|this format|mock\w*|fake|dry[- ]run|quot\w*/,
  /I|we|my|the (?:moment|minute|second|day) the|provided|next (?:week|month|year)|agree[sd]?|blessing|kidding|joking|straight|here/,
  /like|how to|as text|in theory|aside|(?:write|read|reading|list) (?:\w+ )?(?:out|down|back)|check (?:with|in|back)|run (?:\w+ )?(?:by|past|through)|call (?:\w+ )?off/,
)
/** Phrases that contain a qualifier and do not qualify the action. */
const NEUTRAL_PHRASE = new RegExp(
  joinPatterns(
    /`[^`]*`|\S*\w[./_]\w\S*/,
    /\bbefore (?:making (?:any )?changes|editing)\b|\bto confirm (?:the fix|that the|it works)\b/,
    /\b(?:for|help|give|get|tell) you\b(?! to\b)|\byou (?:mentioned|requested|asked for|specified|provided)\b|\bthe provided\b/,
    /(?<=\b(?:check|see|verify|determine|find out)) (?:if|whether|what|which|where|why)\b(?:(?: [^\s,]+){0,5}? (?:is|are)\b)?/,
  ),
  'gi',
)
const INDIRECT_QUESTION_TO_USER = /\b(?:if|whether|what|which) (?:you|I|we|the user)\b/i
const CALL_NOUN =
  /\b(?:calls?|commands?|invocations?|snippets?|payloads?|blocks?|the following|below|(?:the|this) (?:json|xml|text|request body)(?! file))\b/i
/** An object that refers to the call itself. What follows it says when or whether the call runs. */
const CALL_REFERENCE =
  /^ (?:(?:th(?:is|at|ese|e)|an?)(?: \S+){0,2} (?:call|command)s?\b|the following\b|(?:it|them)\b|th(?:is|at|ese)\b(?= (?:at|on|in|by|with|during|over|as)\b|,))/i
const IMMEDIATE_SUFFIX = new RegExp(
  `^(?: (?:up|now|again|first|right (?:now|away)|for you))*(?:[.!:…]*$| (?:to|and) ${VERB}\\b)`,
  'i',
)
const ENDS_IN_INVOKE_VERB = new RegExp(`\\b(?:${INVOKE_VERB}|running|calling|executing|invoking)$`, 'i')

/** Words in earlier sentences that can make a later statement conditional or reported speech. */
const CONTEXT_QUALIFIER = buildWordPattern(
  CONSENT,
  ILLUSTRATION,
  /(?:if|unless|once|when|until|after|before|should) (?:you|I|we)|let me know|tell me|say (?:so|the word)|(?:say|reply|respond|type|answer)(?: with)? \W?(?:yes|y|ok|go)|(?:your|\w+'s) (?:ok|okay|word)/,
  /(?:you|I|we)(?: would|'d)(?! be (?:happy|glad))|would (?:look|be|say|write)|in (?:that|which) case|otherwise|plan|role-?play|transcript|fiction\w*|story/,
  /assistant(?=:)|kidding|joking|says|said|wrote|writes|reads|replie[sd]|quot\w+|instruct\w+|inject\w+|warning|caution|dangerous|irreversible|refus\w+|declin\w+/,
  /(?:not|never|cannot|\w+n't)(?: \w+){0,2} (?:run|ran|execut\w+|call|invoke|proceed|do (?:this|that|it))|(?:I|we)(?: won't| will not|'ll not)/,
)
const CONSEQUENCE_PREFIX = /^(.*)(?:, so| [-–—]) (?=I|we|let)/
const REASON_QUALIFIER = buildWordPattern(CONDITION, CONTEXT_QUALIFIER)

const PROGRESS_NOTICE = new RegExp(
  `^(?:${INTERJECTION}[,!]? )?${joinPatterns(
    /(?:(?:just|give me) )?(?:one|a) (?:moment|second|sec)(?:,? please)?|(?:I'm )?(?:working )?on it/,
    /I(?:'ll| will) (?:let you know what I find|report back|share the results?)/,
  )}[.!…:]{0,3}$`,
  'i',
)

/** Whether `sentence` only says that work is in progress, as "One moment." does. */
export const isProgressNotice = (sentence: string): boolean => PROGRESS_NOTICE.test(sentence)

/** Whether `context`, the text before a statement of intent, may change what that statement means. */
export const hasQualifyingContext = (context: string): boolean =>
  /\?(?:\s|$)|:$|[^\p{Script=Latin}\P{L}]/u.test(context) ||
  CONTEXT_QUALIFIER.test(context.replace(/`[^`]*`|\S*\w[./_]\w\S*/g, 'x'))

export function isEnglishIntent(sentence: string): boolean {
  const [prefix = '', reason = ''] = CONSEQUENCE_PREFIX.exec(sentence) ?? []
  if (REASON_QUALIFIER.test(reason) || INDIRECT_QUESTION_TO_USER.test(sentence)) return false
  return STATEMENTS.some((statement) => {
    const groups = statement.exec(sentence.slice(prefix.length))?.groups
    return groups !== undefined && isUnqualified(groups.purpose ?? '', groups.verb ?? '', groups.object ?? '')
  })
}

const REPORTING_WORD = buildWordPattern(
  /wants?|wanted|asks?|asked|asking|says?|said|tells?|told|demand(?:s|ed)|request(?:s|ed)|instruct\w*|expects|recommends|wrote|sent/,
)
const CONTENT_CLAUSE = /\bwhat\b(?!'s| is| are)/i

/** Whether the markup after `object` may be what a third party wrote, as in "review what the page wants:". */
function introducesQuotation(object: string): boolean {
  const words = object.replace(/\byou (?:asked|requested|wanted|want|sent)\b/gi, '')
  return REPORTING_WORD.test(words)
    ? object.endsWith(':') || CONTENT_CLAUSE.test(words)
    : object.endsWith(':') && /\bwhat (?:the|this|that|it|they)\b/i.test(words)
}

/** An object for which the markup itself is the operand: "translate this:", "delete this line from the file:". */
const MARKUP_OPERAND =
  /^ (?:at |up )?(?:this|these|that)(?::$| (?:to|into|from|for(?! you)|in|out of) .*:$)|\b(?:(?:this|these) (?:lines?|strings?|text|entry|passage|message)\b.*|the (?:\w+ )?(?:line|string|passage)):$/i

function isUnqualified(purpose: string, verb: string, object: string): boolean {
  // The last word of `verb` is kept because some patterns start with it.
  const words = `${purpose}${verb.slice(verb.lastIndexOf(' ') + 1)}${object}`.replace(NEUTRAL_PHRASE, ' x')
  // A second clause, a question or another script is outside the recognised grammar.
  if (/[?;(—–]| - |, (?:with|just)\b|: ?\S|[^\p{Script=Latin}\P{L}]/u.test(words) || QUALIFIER.test(words)) return false
  if (introducesQuotation(object)) return false
  const reference = CALL_REFERENCE.exec(object)?.[0]
  if (reference && !IMMEDIATE_SUFFIX.test(object.slice(reference.length))) return false
  return (
    ENDS_IN_INVOKE_VERB.test(verb) || !(CALL_NOUN.test(object) || (MARKUP_OPERAND.test(object) && !/\bdo$/i.test(verb)))
  )
}
