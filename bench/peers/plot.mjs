// Bar chart of CPU time per request, one panel per workload. It has a background for light and dark pages.
import { formatNumber } from '../support/report.mjs'

const PANEL_WIDTH = 410
const MARGIN = 24
const TOP = 78
const ROW_HEIGHT = 26
const NAME_WIDTH = 118
const BAR_WIDTH = 190

const STYLE = `
  svg { --page: #fff; --edge: #d1d9e0; --ink: #1f2328; --soft: #59636e; --bar: #8c959f; --accent: #0969da }
  @media (prefers-color-scheme: dark) {
    svg { --page: #0d1117; --edge: #3d444d; --ink: #f0f6fc; --soft: #9198a1; --bar: #656c76; --accent: #4493f8 }
  }
  text { font: 13px system-ui, sans-serif; fill: var(--ink) }
  .page { fill: var(--page); stroke: var(--edge) }
  .title { font-size: 17px }
  .title, .strong { font-weight: 600 }
  .soft { fill: var(--soft); font-weight: 400 }
  .bar { fill: var(--bar) }
  .accent { fill: var(--accent) }`

const escapeXml = (content) => content.replaceAll('&', '&amp;').replaceAll('<', '&lt;')
const renderText = (x, y, content, className = '') =>
  `<text x="${x}" y="${y}" class="${className}">${escapeXml(content)}</text>`

function renderPanel({ title, requestKib, rows }) {
  const maxCpuMs = Math.max(...rows.map(({ cpuMs }) => cpuMs))
  const bars = rows.flatMap(({ id, title: name, cpuMs, isBlocked }, index) => {
    const y = ROW_HEIGHT * (index + 1)
    const width = Math.max(1.5, Math.round((10 * BAR_WIDTH * cpuMs) / maxCpuMs) / 10)
    const [weight, fill] = id === 'emend' ? ['strong', 'accent'] : ['', 'bar']
    return [
      renderText(0, y, name, weight),
      `<rect x="${NAME_WIDTH}" y="${y - 13}" width="${width}" height="17" class="${fill}"/>`,
      renderText(NAME_WIDTH + width + 6, y, `${formatNumber(cpuMs)} ms${isBlocked ? ' ✓' : ''}`, weight),
    ]
  })
  return [renderText(0, 0, `${title} (${formatNumber(requestKib)} KiB)`, 'strong'), ...bars].join('\n')
}

export function renderPlot(results, machine) {
  const panelHeight = ROW_HEIGHT * (results[0].rows.length + 1) + 20
  const width = 2 * (MARGIN + PANEL_WIDTH)
  const height = TOP + Math.ceil(results.length / 2) * panelHeight + 34
  const panels = results.map((result, index) => {
    const [x, y] = [MARGIN + (index % 2) * PANEL_WIDTH, TOP + 14 + (index >> 1) * panelHeight]
    return `<g transform="translate(${x} ${y})">\n${renderPanel(result)}\n</g>`
  })
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">
<title>CPU time per request, for each gateway and workload</title>
<style>${STYLE}
</style>
<rect x="0.5" y="0.5" width="${width - 1}" height="${height - 1}" rx="8" class="page"/>
${renderText(MARGIN, 34, 'CPU time per request', 'title')}
${renderText(MARGIN, 55, 'Shorter is better. Each panel has its own scale. ✓ marks a gateway that blocks a response that violates the schema.', 'soft')}
${panels.join('\n')}
${renderText(MARGIN, height - 20, machine, 'soft')}
</svg>
`
}
