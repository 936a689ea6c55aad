import { readElementArguments } from './element-arguments.js'
import { getDeclaredParameters } from './json-calls.js'
import { addCall, type CallFormat, compileSticky, TOOL_NAME, TOOL_NAME_PATTERN } from './parser-state.js'

/** `<ping><host>a</host></ping>`. Only declared parameters distinguish it from an XML document. */
export const NAME_TAG_FORMAT: CallFormat = {
  header: ['<', TOOL_NAME, '>', '<'],
  requiresHeader: true,
  start: compileSticky(`<(${TOOL_NAME_PATTERN})>`),
  readCalls(state, [, name = '']) {
    const values = readElementArguments(state, `</${name}>`)
    if (!values) return undefined
    const keys = [...values.keys()]
    const declared = getDeclaredParameters(state, name)
    const isCall = keys.length ? keys.every((key) => Object.hasOwn(declared, key)) : !Object.keys(declared).length
    return isCall ? addCall(state, name, values, new Set(keys)) : state.cursor.failExpected('a declared parameter')
  },
}
