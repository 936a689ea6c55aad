import t from 'tap'
import { findMissingNames, readFixture } from './fixtures.js'
import { checkExampleConfig, EXAMPLE_CONFIGS, EXAMPLE_SUITES, runExampleSuite } from './scenarios/evaluation.js'

const expected = readFixture('expected/examples.json')

for (const file of EXAMPLE_CONFIGS)
  t.test(`the released ${file} loads with the same routes`, async (t) => {
    const { code, values } = await checkExampleConfig(t, file)
    t.same([code, findMissingNames(values, expected[file].values)], [0, []])
  })

for (const file of EXAMPLE_SUITES)
  t.test(`the released ${file} runs with the same fingerprints and scores`, async (t) => {
    t.strictSame(await runExampleSuite(t, file), expected[file])
  })
