import { spawnSync } from 'node:child_process'
import { join } from 'node:path'

/** Test options that skip visibly when a program is missing. In CI, a missing program fails instead. */
export function requirePrograms(...programs) {
  const missingProgram = programs.find((program) => spawnSync(program, ['--version']).error)
  if (missingProgram && process.env.CI) throw new Error(`${missingProgram} is not installed`)
  return missingProgram ? { skip: `${missingProgram} is not installed` } : {}
}

/** Has the packages of test/clients/python/requirements.txt. */
export const PYTHON = process.env.EMEND_TEST_PYTHON || join(import.meta.dirname, '../../.venv/bin/python')
