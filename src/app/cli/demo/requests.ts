// The requests that the scripted model has responses for.
import type { JsonObject } from '../../../core/json/plain.js'

export const SMALL_MODEL = 'scripted-small'
export const LARGE_MODEL = 'scripted-large'
export const COMMANDS = ['narrate', 'ask', 'endScene', 'extra', 'King Duncan', 'Malcolm', 'Macbeth']

export interface DemoRequest {
  route: string
  body: JsonObject
}

const buildObjectSchema = (properties: JsonObject) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
})

const buildRequest = (content: string, route = 'default', fields: JsonObject = {}): DemoRequest => ({
  route,
  body: { model: SMALL_MODEL, messages: [{ role: 'user', content }], ...fields },
})

const WEATHER_TOOL = {
  type: 'function',
  function: {
    name: 'get_weather',
    parameters: buildObjectSchema({ city: { type: 'string' }, days: { type: 'integer', maximum: 7 } }),
  },
}

const BOOKING_SCHEMA = buildObjectSchema({
  seats: { type: 'integer', minimum: 1 },
  cabin: { enum: ['standard', 'first'] },
})

export const buildWeatherRequest = (city: string) =>
  buildRequest(`What is the weather in ${city}?`, 'default', { tools: [WEATHER_TOOL] })

export const buildBookingRequest = (description: string) =>
  buildRequest(`Book ${description}.`, 'default', {
    response_format: { type: 'json_schema', json_schema: { name: 'booking', schema: BOOKING_SCHEMA } },
  })

export const buildMacbethRequest = (line: string) => buildRequest(`Macbeth, Act 1, Scene 2. ${line}`, 'macbeth')

export const buildQuestionRequest = (text: string) => buildRequest(text, 'reviewed')
