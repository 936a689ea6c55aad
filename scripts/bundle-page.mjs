// Bundles the inspector's page, so that the package serves it with no further dependency. Run from the root.
import { appendFileSync, readdirSync, readFileSync } from 'node:fs'
import { buildSync } from 'esbuild'

const { metafile } = buildSync({
  entryPoints: ['app.tsx', 'style.css', 'index.html', 'icon.svg'].map((name) => `src/app/inspector/page/${name}`),
  outdir: 'dist/app/inspector/page',
  loader: { '.html': 'copy', '.svg': 'copy' },
  mainFields: ['module', 'main'],
  format: 'esm',
  bundle: true,
  minify: true,
  metafile: true,
})

// Append each bundled library's licence, as the licences require.
const libraries = new Set(Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/[^/]+/.exec(path) ?? []))
for (const directory of libraries) {
  const licence = readFileSync(
    `${directory}/${readdirSync(directory).find((name) => /^licen[cs]e/i.test(name))}`,
    'utf8',
  )
  appendFileSync('dist/app/inspector/page/app.js', `\n/* ${directory.split('/').at(-1)}\n${licence}*/\n`)
}
