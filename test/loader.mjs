// Module hooks that compile TypeScript with esbuild, which starts faster than tap's ts-node loader.
import { existsSync, readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { transform } from 'esbuild'

const SOURCE_URL = new URL('../src/', import.meta.url).href
const DIST_URL = new URL('../dist/', import.meta.url).href

export function resolve(specifier, context, nextResolve) {
  if (specifier.startsWith('.') && specifier.endsWith('.js') && !context.parentURL.includes('/node_modules/')) {
    const url = new URL(specifier.replace(/js$/, 'ts'), context.parentURL)
    if (existsSync(url)) return { url: url.href, shortCircuit: true }
  }
  return nextResolve(specifier, context)
}

export async function load(url, context, nextLoad) {
  if (!url.endsWith('.ts')) return nextLoad(url, context)
  const path = fileURLToPath(url)
  // Files that src/ locates through import.meta.url (the worker script, the inspector page) exist only in dist/.
  const builtUrl = url.startsWith(SOURCE_URL) && url.replace(SOURCE_URL, DIST_URL).replace(/ts$/, 'js')
  const { code } = await transform(readFileSync(path, 'utf8'), {
    loader: 'ts',
    target: 'es2023',
    sourcefile: path,
    sourcemap: 'inline',
    sourcesContent: false,
    define: builtUrl ? { 'import.meta.url': JSON.stringify(builtUrl) } : {},
    tsconfigRaw: { compilerOptions: { verbatimModuleSyntax: true } },
  })
  return { format: 'module', source: code, shortCircuit: true }
}
