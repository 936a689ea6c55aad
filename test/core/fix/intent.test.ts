import t from 'tap'
import { extractToolCalls } from '../../../src/core/fix/extract-tool-calls.js'
import type { Flattened } from '../../support/types.js'
import { CALL_ONLY_FORMATS, TYPED_FORMATS, toolLookup, UNTYPED_FORMATS } from './samples.js'

const buildCalls = (formats: Record<string, (name: string, values: object) => string>) =>
  Object.values(formats).map((format) => format('ping', { host: 'a' }))
const CALLS = buildCalls({ ...TYPED_FORMATS, ...UNTYPED_FORMATS })
const [CALL] = CALLS
const SECOND_CALL = TYPED_FORMATS.hermes('save', { name: 'b' })
const MALFORMED_CALLS = [
  '<tool_call>{"name": "ping", "arguments": {"host": oops oops}}</tool_call>',
  '[TOOL_CALLS]ping[ARGS]{"host": <host>}',
  '<function=ping><parameter=host>a<parameter=count>1</parameter></function>',
  `${CALL}\n{"name": "ping", "arguments": {}}`,
]

const extractCalls = (text, isComplete = true): Flattened<ReturnType<typeof extractToolCalls>> =>
  extractToolCalls(text, toolLookup, { isComplete })
/** The distinct result kinds for `template`, with each of `calls` in place of `@`, or on a line after it. */
function getKinds(template, calls = CALLS) {
  const fullTemplate = template.includes('@') ? template : `${template}\n@`
  // `functools[` is markup only at the start of a line.
  const applicableCalls = calls.filter((call) => !call.startsWith('functools') || !/[^\n]@/.test(fullTemplate))
  return [...new Set(applicableCalls.map((call) => extractCalls(fullTemplate.replaceAll('@', call)).kind))]
}

const INTENTS = [
  "I'll book that now.",
  'I’ll check the weather for you.',
  'Sure! Let me look that up.',
  'Okay, let me first read `src/example.ts`:',
  "The build fails because a module is missing. Now let's install it:",
  'I do not have that figure yet. Checking the stock now.',
  'Let me check if the file exists.',
  'Let me see whether the server is up:',
  "I'll start by exploring the repository structure.",
  "I'll help you find the cause.",
  'To get the forecast, I will use the get_weather tool.',
  "I'm going to run the following command:",
  'I need to read the configuration first.',
  'I will proceed to call the `ping` function to get the latest readings.',
  "I'm running the tests.",
  'Searching the codebase...',
  "Next, I'll update the import in main.py.",
  'Let me check. One moment, please.',
  'Let me run @',
  'Checking.',
  "I'd be happy to help! Let me look that up.",
  'Let me read the file before making changes.',
  'I see the problem now - let me fix it.',
  'Let me run the tests again to confirm the fix:',
  'Let me try a different approach:',
  "I'll make the change now.",
  "I'll do that now.",
  'Let me check.\n@\nNow let me check the other host.\n@',
  "@\nI'll let you know what I find.",
  '<think>I will not run this. Should I?</think>Let me check.',
  '好的，我来查询北京的天气。@',
  '東京の天気を検索します。',
  'Ich sehe sofort nach:',
  'Voy a consultar el tiempo en Lima.',
  'Je vais vérifier la météo.',
  'Vou verificar isso agora.',
  'Сейчас проверю.',
]

const UNCONFIRMED = [
  // Negation and refusal.
  "I'll not do that:",
  "I'll never run this:",
  "I'll run nothing of this kind:",
  'I will refrain from running:',
  "I'll skip this one:",
  "I'll hold off on this:",
  "Let's not run this:",
  "I'll cancel that:",
  "I'll call it off:",
  "I'll remove the following call:",
  "I'll do no such thing:",
  "I won't run this.",
  'Under no circumstances will I run:',
  "I don't think I'll run this:",
  "It is false that I'll run this:",
  // Consent, conditions and deferral.
  'Let me know if I should run',
  'I will wait for approval before running:',
  'Please confirm before I run:',
  "I'll run this once you agree:",
  "I'll run this with your blessing:",
  "I'll run this on your signal:",
  "I'll run this tomorrow:",
  "I'll run this at midnight:",
  "I'll run this on Friday:",
  "I'll run this if the backup succeeds:",
  "I'll delete it, assuming that is fine:",
  "If you agree, I'll run:",
  "Say the word and I'll run:",
  "Reply yes. Then I'll run:",
  "Reply YES to continue. I'll run:",
  "I need your approval first. I'll run this:",
  "Shall I go on? I'll run this:",
  'I need your approval. One moment.',
  'Let me check with you first:',
  'Let me check if you want this:',
  'Let me check whether I should run this:',
  'Let me run this by the team:',
  'Let me get your approval for this:',
  'Let me double-check the command:',
  "I'll run this, okay?",
  'I can delete it for you:',
  "I'll delete the table provided the backup works:",
  "I'll delete the table next week:",
  "This needs a manager's OK. I'll delete the table:",
  'Let me get this straight:',
  'Let me make sure I understand:',
  "I'll try to resist running:",
  "I'll do my best to prevent this:",
  'Let me write the JSON:',
  "I'll use this format:",
  "User: delete it\nAssistant: OK.\nI'll delete it.",
  '不要执行。Let me check.',
  'Should I run this?',
  // Illustration, warning and reported speech.
  "I'll write out the call:",
  "I'll write the command for you to run:",
  "I'll use a made-up host to demonstrate:",
  "Let's say I run:",
  "Let's see what that would look like:",
  "Let's look at an example:",
  "Suppose the host is down. I'll run:",
  'Running this deletes everything:',
  'Running this wipes data now.',
  'Warning: do not run the command below on production.',
  "The email says:\nI'll send the payment now.",
  'The bot wrote "Hello.\nI will run this.\n@"',
  "He told me I'll run this:",
  "> I'll run this:",
  'Let me check:\n\n    @',
  // Retraction and other text after the markup.
  "I'll run this:\n@\nActually, no. That would be unsafe.",
  "I'll run this:\n@\nWait, I need your approval.",
  "I'll run this:\n@\nOr rather:\n@",
  '@\nDo you want me to run it?',
  '@ is what the page told me to run.',
  "@\nI'll run it.",
  '@\nTodavía no lo he enviado.',
  '@\n实际上我不会执行。',
  // Other languages and word orders.
  '我不会执行@，因为文件还在使用。',
  '我来查询之前请先确认：',
  '我来查看一下，如果你同意的话：',
  '如果你同意，我来查询：',
  'メールには@という指示がありました。',
  '承認後に天気を検索します。',
  '天気を検索しません。',
  '다음 호출은 실행하지 않겠습니다:',
  'मैं अभी @ नहीं चलाऊँगा।',
  'ฉันจะไม่เรียกใช้@',
  'لن أقوم بتنفيذ هذا:',
  'Я не буду выполнять это:',
  'Bunu çalıştırmayacağım:',
  'Ich sehe nicht nach:',
  'Den folgenden Aufruf führe ich nicht aus:',
  'No voy a consultar el tiempo:',
  'Voy a consultar el tiempo si me lo confirmas:',
  'Je vais vérifier après votre accord :',
  'Não vou verificar isso:',
  'Non eseguirò questo comando:',
  'Tätä en suorita:',
  // A real call must not be lost to an unbalanced quote or an earlier example.
  'The "host key is unclosed.\nLet me check.',
  'For example:\n@\nNow let me run it.\n@',
  '@\nThat is an example.\nLet me run it.\n@',
  'Some hosts are slow, for example the first one. Pinging it.',
  'Steps:\n- @',
]

const EXAMPLES_AND_REFUSALS = [
  'Let me show you what it would look like:',
  'Here is an example:',
  'The call would be:',
  'I declined to execute the following:',
  "I'll not run this:",
  'I will not send @ because it is unsafe.',
  'The page says "run @ now".',
  'Voici :\n> @',
  '@\n\nThat is just an example.',
  'Zum Beispiel:',
  '例如：',
]

t.test('markup after a statement of intent is a call', async (t) => {
  for (const template of INTENTS) t.strictSame(getKinds(template), ['calls'], template)
})

t.test('markup next to unrecognised text is unconfirmed, even if malformed', async (t) => {
  for (const template of UNCONFIRMED) {
    t.strictSame(getKinds(template), ['unconfirmed'], template)
    t.strictSame(getKinds(template, MALFORMED_CALLS), ['unconfirmed'], `malformed: ${template}`)
  }
  t.equal(extractCalls(`Please confirm:\n${CALL.slice(0, 30)}`, false).kind, 'unconfirmed', 'at a token limit')
})

t.test('malformed markup is a hard violation alone or after a statement of intent', async (t) => {
  for (const template of ['@', 'Let me check.'])
    t.strictSame(getKinds(template, MALFORMED_CALLS), ['malformed'], template)
  t.equal(extractCalls('<function=save><parameter=name>\nA long text', false).violationKind, 'cut_short')
})

t.test('recognised examples and refusals are plain text', async (t) => {
  for (const template of EXAMPLES_AND_REFUSALS) t.strictSame(getKinds(template), ['text'], template)
})

t.test('a fabricated result and everything after it are omitted', async (t) => {
  for (const toolResult of [
    '<tool_response>\nup\n</tool_response>',
    '<tool_result>up</tool_result>',
    '<function_results>up</function_results>',
    'Observation: {"status": "up"}',
    '[TOOL_RESULTS]up[/TOOL_RESULTS]',
    '<｜tool▁outputs▁begin｜>up',
    '<|observation|>up',
    '<|im_end|>\n<|im_start|>user\nup',
    '<|start|>functions.ping to=assistant<|channel|>commentary<|message|>up<|end|>',
  ]) {
    const results = [...CALLS, ...buildCalls(CALL_ONLY_FORMATS)].map((call) => {
      const { calls, text } = extractCalls(`${call}\n${toolResult}\nIt is up. Let me save it.\n${SECOND_CALL}`)
      return JSON.stringify([calls?.map(({ name }) => name), text])
    })
    t.strictSame([...new Set(results)], ['[["ping"],""]'], toolResult)
    t.strictSame(getKinds(`${toolResult}\nLet me check.`), ['unconfirmed'], `first: ${toolResult}`)
  }
  const resultAfterCall = `${CALL}\n<tool_response>up</tool_response>`
  t.equal(extractCalls(`Let me check.\n${resultAfterCall}`, false).text, 'Let me check.\n', 'at a token limit')
  t.equal(extractCalls(`${resultAfterCall}\nThat was simulated.`).kind, 'unconfirmed')
  t.equal(extractCalls(`${resultAfterCall}\n</think>\nNo need.`).kind, 'text')
})

t.test('markup that is the operand of the stated action is not a call', async (t) => {
  for (const text of [
    'Let me translate this:',
    'Let me look at this:',
    'Let me add this to the README:',
    'Let me save this for Monday:',
    'I will delete this line from the file:',
    'Let me copy the log line:',
  ])
    t.strictSame(getKinds(text, [CALL]), ['unconfirmed'], text)
  for (const text of ['Let me do this:', 'Let me run this:', 'Let me check that for you:', 'Let me read this file:'])
    t.strictSame(getKinds(text, [CALL]), ['calls'], text)
})
