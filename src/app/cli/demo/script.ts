// The scripted model's outputs, which reproduce typical errors of small models.
import type { Message } from '../../../core/model/protocol.js'
import { LARGE_MODEL } from './requests.js'

export interface ScriptedOutput {
  text?: string
  call?: { name: string; arguments: string }
}

interface ScriptContext {
  isLarge: boolean
  /** The conversation contains feedback or a learned hint from emend. */
  hasFeedback: boolean
}

const buildForecastCall = (city: string, days: unknown = 1, name = 'get_weather'): ScriptedOutput => ({
  call: { name, arguments: JSON.stringify({ city, days }) },
})

function generateWeatherOutput(city: string, { isLarge, hasFeedback }: ScriptContext): ScriptedOutput {
  if (isLarge || hasFeedback) return buildForecastCall(city)
  if (city === 'Oslo')
    return { text: "<tool_call>{'name': 'getWeather', 'arguments': {'city': 'Oslo', 'days': '1',}}</tool_call>" }
  if (city === 'Lima') return buildForecastCall(city, '1')
  if (city === 'Cairo') return buildForecastCall(city, 1, 'lookup_forecast')
  return buildForecastCall(city, city === 'Hanoi' ? 30 : 1)
}

function generateBookingOutput(seats: number, cabin: string, { isLarge }: ScriptContext): ScriptedOutput {
  const json = JSON.stringify({ seats, cabin: cabin === 'first' && !isLarge ? 'premium' : cabin })
  return { text: seats === 3 && !isLarge ? `Here is the booking:\n\`\`\`json\n${json}\n\`\`\`` : json }
}

function generateMacbethOutput(prompt: string, { isLarge, hasFeedback }: ScriptContext): ScriptedOutput {
  const text = /whence/i.test(prompt) ? 'From Fife, great king.' : 'God save the king!'
  const command =
    isLarge || hasFeedback ? { name: 'extra', input: { name: 'Ross', text } } : { name: 'Ross', input: { text } }
  return { text: JSON.stringify({ thoughts: { plan: 'Ross brings news.' }, command }) }
}

const FACTS: [question: RegExp, correctAnswer: string, smallModelAnswer?: string][] = [
  [/capital of Norway/i, 'Oslo'],
  [/capital of Peru/i, 'Lima'],
  [/capital of Australia/i, 'Canberra', 'Probably Sydney'],
  [/wrote Macbeth/i, 'William Shakespeare'],
]

const VERBOSE_SUFFIX =
  ', which is something that a great many people ask about, and a fascinating subject in its own right.'

/** Passes every conversation that does not contain "Probably". */
function generateJudgeOutput(conversation: string): ScriptedOutput {
  const pass = !conversation.includes('Probably')
  return {
    text: JSON.stringify({
      reason: pass ? 'The answer is direct and correct.' : 'The answer is a guess.',
      score: pass ? 9 : 3,
      pass,
    }),
  }
}

export function generateOutput(model: string, messages: readonly Message[]): ScriptedOutput {
  const conversation = messages.map(({ content }) => content).join('\n')
  if (/"reason"/.test(conversation)) return generateJudgeOutput(conversation)

  const context = {
    isLarge: model === LARGE_MODEL,
    hasFeedback: /was rejected|There is no (command|tool)|at most/.test(conversation),
  }
  const city = /weather in ([\p{L} ]+)/iu.exec(conversation)?.[1]
  if (city) return generateWeatherOutput(city, context)
  const [, seats, cabin] = /Book (\d+) seats? in (\w+)/i.exec(conversation) ?? []
  if (cabin) return generateBookingOutput(Number(seats), cabin, context)
  if (/Act 1/.test(conversation)) return generateMacbethOutput(conversation, context)

  const [, correctAnswer, smallModelAnswer] = FACTS.find(([question]) => question.test(conversation)) ?? []
  if (!correctAnswer) return { text: 'This model is scripted. It knows only the requests of the demo.' }
  if (context.isLarge || context.hasFeedback) return { text: correctAnswer }
  return { text: smallModelAnswer ?? (correctAnswer.includes(' ') ? correctAnswer + VERBOSE_SUFFIX : correctAnswer) }
}
