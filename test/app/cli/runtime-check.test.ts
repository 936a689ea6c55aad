import { join } from 'node:path'
import t from 'tap'
import { createTempDirectory, spawnEmend } from '../../support/gateway.js'

/** Like the defect, makes an escaped key decode to the backslash key of an earlier object. */
const DEFECTIVE_PARSER = String.raw`
const parse = JSON.parse
let hasBackslashKey = false
JSON.parse = (text, reviver) => {
  const value = parse(hasBackslashKey ? text.replace(/"\\[nrt]":/g, () => '"\\\\":') : text, reviver)
  hasBackslashKey ||= text.includes('"\\\\":')
  return value
}`

t.test('emend does not serve on a runtime whose JSON.parse confuses keys', async (t) => {
  const preload = join(createTempDirectory(t, { 'defect.cjs': DEFECTIVE_PARSER }), 'defect.cjs')
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(preload)}` }
  for (const args of [['serve', '--upstream', 'http://127.0.0.1:1/v1'], ['demo']]) {
    const { code, stdout, stderr } = await spawnEmend(t, [...args, '--port', '0'], { env }).exited
    t.strictSame([code, stdout], [2, ''], args[0])
    t.match(stderr, /JSON\.parse in Node\.js v\d.*Use Node\.js 20, 22, 24\.24/)
  }
})
