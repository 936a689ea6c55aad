// Writes config/emend.schema.json, which editors use to complete and check a configuration. Build first.
import { writeFileSync } from 'node:fs'
import { buildEditorSchema } from '../dist/app/config/document.js'
import { configSchema } from '../dist/app/config/schema.js'

writeFileSync(
  new URL('../config/emend.schema.json', import.meta.url),
  `${JSON.stringify(buildEditorSchema(configSchema), null, 2)}\n`,
)
