import { writeFileSync } from 'node:fs'
import { dashboard } from './dashboard.mjs'

writeFileSync(new URL('dashboards/emend.json', import.meta.url), `${JSON.stringify(dashboard, null, 2)}\n`)
