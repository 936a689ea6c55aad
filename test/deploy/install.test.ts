import { spawnSync } from 'node:child_process'
import t from 'tap'
import { resolveProjectPath } from './project.js'

t.test('a global install from git without --install-links fails and names the flag', async (t) => {
  const env = { _PACOTE_NO_PREPARE_: 'git+file:///emend', npm_config_global: 'true' }
  const result = spawnSync(process.execPath, [resolveProjectPath('scripts/build.mjs')], { env, encoding: 'utf8' })
  t.match(result, { status: 1, stderr: /--global --install-links/ })
})
