import t from 'tap'
import { RawJson } from '../../../src/core/json/raw.js'
import { addInstruction } from '../../../src/core/model/failed-turn.js'

const hint = 'Be brief.'
const longText = 'word '.repeat(300)
const addToText = (text, instruction, role) =>
  addInstruction(
    RawJson.of(text),
    { instruction: instruction, isHint: instruction === hint } as Parameters<typeof addInstruction>[1],
    'text',
    role,
  )

t.equal(addToText('Go on.', hint, 'user'), `${hint}\n\nGo on.`, 'a hint precedes a short user message')
t.equal(addToText(longText, hint, 'user'), `${longText}\n\n${hint}`, 'a hint follows a long, cacheable user message')
t.equal(addToText('Rain.', hint, 'tool'), `Rain.\n\n${hint}`, 'a hint follows a tool result')
t.equal(addToText('Go on.', 'Fix it.', 'user'), 'Go on.\n\nFix it.', 'feedback comes last')
