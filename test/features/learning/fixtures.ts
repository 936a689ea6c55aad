import { buildUserRequest } from '../../support/client.js'

export const LEARNING_ROUTE = { learn: true, commands: { allow: ['narrate', 'extra'], name_at: '/command/name' } }
export const SCENE_REQUEST = buildUserRequest('Act 1, scene 2.')
export const buildCommand = (name) => JSON.stringify({ command: { name } })
export const buildKeyOptions = (key) => ({ headers: { authorization: `Bearer ${key}` } })

/** A model script that returns the unknown command "Ross" unless the prompt mentions it. */
export const respondByHint = (body) => buildCommand(JSON.stringify(body).includes('Ross') ? 'extra' : 'Ross')

export const findHintPrompt = ({ body }) => /Reminder .*/.exec((body.messages ?? body.input).at(-1).content)?.[0]
