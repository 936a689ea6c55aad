// Installs missing dependencies and compiles, so that a fresh clone requires only Node.js.
import { execFileSync, execSync } from 'node:child_process'
import { chmodSync, statSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

// Without --install-links, npm links its temporary clone into the global directory, which collides with the install.
const { _PACOTE_NO_PREPARE_: isGitInstall, npm_config_global, npm_config_install_links } = process.env
if (isGitInstall && npm_config_global === 'true' && npm_config_install_links !== 'true') {
  console.error('A global install from a git URL needs one more flag: npm install --global --install-links URL')
  process.exit(1)
}

const compiler = 'node_modules/typescript/bin/tsc'
const getModifiedMs = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0
// Output goes to stderr, because `npm pack` prints its result on stdout.
const stdio = ['ignore', 2, 2]

// Skip this test in `prepare`: during `npm install`, package-lock.json may be newer than node_modules.
const isOutdated =
  process.env.npm_lifecycle_event !== 'prepare' &&
  getModifiedMs('package-lock.json') > getModifiedMs('node_modules/.package-lock.json') + 5000

if (!getModifiedMs(compiler) || isOutdated) {
  // --global=false and --prefix override the npm settings inherited from a global install of this package.
  execSync('npm install --no-save --include=dev --ignore-scripts --no-audit --no-fund --global=false --prefix .', {
    stdio,
  })
}
execFileSync(process.execPath, [compiler, '--build', '.', 'src/app/inspector/page'], { stdio })
// Imported dynamically, because esbuild may have been installed above.
await import('./bundle-page.mjs')
chmodSync('dist/app/cli/main.js', 0o755)
