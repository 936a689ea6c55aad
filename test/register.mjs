// Lets Node import TypeScript: `node --import ./test/register.mjs test/FILE.test.ts`.
import { register } from 'node:module'

register('./loader.mjs', import.meta.url)
