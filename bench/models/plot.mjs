// Bar chart of each arm's valid and correct responses, with 95% intervals.
import { computeProportion } from './statistics.mjs'

const [LEFT, PLOT_WIDTH, TOP, ROW_HEIGHT, BAR_HEIGHT] = [230, 440, 58, 40, 14]
const SERIES = [
  { name: 'Valid', color: '#8fb8de', predicate: ({ isValid }) => isValid },
  { name: 'Correct', color: '#e69f00', predicate: ({ isCorrect }) => isCorrect },
]

const computeX = (rate) => Math.round(LEFT + rate * PLOT_WIDTH)
const renderText = (x, y, content, anchor = 'start') =>
  `<text x="${x}" y="${y}" text-anchor="${anchor}">${content}</text>`
const renderBox = (x, y, width, color) =>
  `<rect x="${x}" y="${y}" width="${width}" height="${BAR_HEIGHT}" fill="${color}"/>`

function renderBar(results, { color, predicate }, y) {
  const { rate, interval } = computeProportion(results, predicate)
  const [low, high] = interval.map(computeX)
  return [
    renderBox(LEFT, y, computeX(rate) - LEFT, color),
    `<path d="M${low} ${y + BAR_HEIGHT / 2}H${high}" stroke="#222"/>`,
    renderText(high + 6, y + BAR_HEIGHT - 2, `${Math.round(100 * rate)}%`),
  ]
}

export function renderArmPlot(arms) {
  const bottom = TOP + arms.length * ROW_HEIGHT
  const [width, height] = [LEFT + PLOT_WIDTH + 50, bottom + 28]
  const title = `SmolLM2-360M on ${arms[0].results.length} held-out tool calls, with 95% intervals`
  const grid = [0, 0.25, 0.5, 0.75, 1].map((rate) => [
    `<path d="M${computeX(rate)} ${TOP - 6}V${bottom}" stroke="#ddd"/>`,
    renderText(computeX(rate), bottom + 16, `${100 * rate}%`, 'middle'),
  ])
  const legend = SERIES.map(({ name, color }, index) => [
    renderBox(LEFT + index * 80, 32, BAR_HEIGHT, color),
    renderText(LEFT + index * 80 + 20, 44, name),
  ])
  const rows = arms.map(({ label, results }, row) => [
    renderText(LEFT - 10, TOP + row * ROW_HEIGHT + BAR_HEIGHT + 5, label, 'end'),
    SERIES.map((series, index) => renderBar(results, series, TOP + row * ROW_HEIGHT + index * (BAR_HEIGHT + 1))),
  ])
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="13">`,
    `<title>${title}</title>`,
    `<rect width="${width}" height="${height}" fill="#fff"/>`,
    renderText(LEFT, 20, title),
    ...[grid, legend, rows].flat(4),
    '</svg>\n',
  ].join('\n')
}
