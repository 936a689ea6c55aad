import { Html } from './html.js'

export const STYLE = new Html(`
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --text: #1b1f27; --muted: #5b6472; --border: #e0e3e9;
  --target: #2563c9; --baseline: #8d96a5; --score: #8b4fd0; --right: #177a4c; --wrong: #c5302b; --error: #a56200 }
@media (prefers-color-scheme: dark) { :root { --page: #111419; --card: #1a1e26; --text: #e6e9ef; --muted: #9aa4b4;
  --border: #2d333f; --target: #6ea6ff; --baseline: #78828f; --score: #c39bf5; --right: #4cc38a; --wrong: #ff7b72; --error: #e8b04a } }
* { box-sizing: border-box }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif }
main { max-width: 1080px; margin: auto; padding: 32px 20px 64px; overflow-wrap: anywhere }
h1, h2, h3, p, dl, dd, figure, pre { margin: 0 }
h1 { font-size: 28px; line-height: 1.25 } h2 { font-size: 19px; margin: 32px 0 10px } h3 { font-size: 15px }
a { color: var(--target) }
.muted, dt, thead th { color: var(--muted); font-size: 13px; font-weight: 400 }
.target { --colour: var(--target) } .baseline { --colour: var(--baseline) } .score { --colour: var(--score) }
.right { --colour: var(--right) } .wrong { --colour: var(--wrong) } .error { --colour: var(--error) }
.card { background: var(--card); border: 1px solid var(--border); border-radius: 10px; padding: 16px 18px; min-width: 0 }
.verdict { margin: 18px 0 16px; border-left: 5px solid var(--colour); font-size: 18px; font-weight: 600 }
.columns { display: grid; gap: 16px; grid-template-columns: repeat(auto-fill, minmax(min(100%, 420px), 1fr)); margin-bottom: 16px }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: 5px 0 5px 12px; text-align: right; vertical-align: top }
th:first-child { padding-left: 0; text-align: left; font-weight: 400 }
tbody tr { border-top: 1px solid var(--border) }
tr.subrow { border: 0; color: var(--muted); font-size: 13px } tr.subrow > * { padding-top: 0 } tr.subrow th:first-child { padding-left: 14px }
.findings { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 10px 24px; margin-bottom: 16px }
.findings dt { color: var(--colour, var(--text)); font-size: inherit; font-weight: 600 }
svg { display: block; width: 100%; margin-top: 10px; overflow: visible }
svg text { fill: var(--muted); font-size: 11px }
rect, circle { fill: var(--colour) } polyline { fill: none; stroke: var(--colour); stroke-width: 1.75; stroke-linejoin: round }
.grid { stroke: var(--border) } .threshold { stroke: var(--text); stroke-dasharray: 4 4; opacity: .6 }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; font-size: 13px; color: var(--muted) }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 3px; background: var(--colour) }
.cases { padding: 0; overflow: hidden } .cases > * + * { border-top: 1px solid var(--border) }
summary { padding: 9px 16px; cursor: pointer; white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
summary:hover { background: var(--page) } summary:focus-visible { outline-offset: -2px }
summary b { margin: 0 8px }
.badge { display: inline-block; min-width: 44px; padding: 0 7px; border: 1px solid; border-radius: 9px; color: var(--colour); font-size: 12px; text-align: center }
.cases dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 8px 16px; padding: 6px 16px 16px; align-items: baseline }
pre { white-space: pre-wrap; font: 13px/1.5 ui-monospace, monospace; max-height: 22em; overflow: auto }
.cases ul { margin: 0; padding: 0 16px 12px; list-style: none; font-size: 13px }
.cases li { padding: 3px 0 }
@media (max-width: 640px) { .cases dl, .findings { grid-template-columns: minmax(0, 1fr); gap: 2px } dd { margin-bottom: 8px } table { font-size: 13px } }
`)
