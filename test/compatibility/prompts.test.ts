import t from 'tap'
import { readFixture } from './fixtures.js'
import { collectCheckInputs, collectPrompts } from './scenarios/prompts.js'

t.test('feedback, judge prompts and confidence prompts keep their released text', async (t) => {
  const prompts = await collectPrompts(t)
  for (const [name, expected] of Object.entries(readFixture('expected/prompts.json')))
    t.strictSame(prompts[name], expected, name)
})

t.test('expressions, modules, webhooks and judges receive the released input', async (t) => {
  t.hasStrict(await collectCheckInputs(t), readFixture('expected/check-inputs.json'))
})
