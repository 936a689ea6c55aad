// Generators and serializers shared by the fix tests.
import fc from 'fast-check'

export const SEEDED_RUN = { seed: 20270102, numRuns: 400 }

const TOOLS = new Map([
  ['ping', { properties: { host: { type: 'string' }, count: { type: 'integer' } } }],
  ['save', { properties: { name: { type: 'string' }, meta: { anyOf: [{ type: 'object' }, { type: 'null' }] } } }],
])
export const toolLookup = {
  findTool: (name) => (TOOLS.has(name) ? { name, parameters: TOOLS.get(name) } : undefined),
  listToolNames: () => TOOLS.keys(),
}

const SPECIAL_TOKENS = [
  '"',
  "'",
  '\\',
  '{',
  '}',
  '[',
  ']',
  ',',
  ':',
  '\n',
  ' ',
  '//',
  '# ',
  '```',
  '“',
  '”',
  '</think>',
  '</tool_call>',
]
export const strings = fc.string({
  unit: fc.oneof(fc.constantFrom(...SPECIAL_TOKENS, 'a', 'True', '😀'), fc.string({ unit: 'binary', maxLength: 2 })),
  maxLength: 6,
})
export const keys = fc.stringMatching(/^[a-z][a-z_]{0,6}$/)
const scalars = fc.oneof(
  strings,
  fc.integer(),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map((n) => n + 0),
  fc.boolean(),
  fc.constant(null),
)
const arbitraryRecord = (values) => fc.dictionary(keys, values, { maxKeys: 4, noNullPrototype: true })
export const { values, objects } = fc.letrec((tie) => ({
  values: fc.oneof({ maxDepth: 3 }, scalars, fc.array(tie('values'), { maxLength: 4 }), tie('objects')),
  objects: arbitraryRecord(tie('values')),
}))

const toJson = JSON.stringify
const toSingleQuoted = (text) =>
  `'${toJson(text)
    .slice(1, -1)
    .replace(/\\.|'/g, (token) => ({ '\\"': '"', "'": "\\'" })[token] ?? token)}'`

/** Serializes `value`. Each `style` option replaces one element of JSON syntax. */
export function serializeWithStyle(value, style: any = {}) {
  const { string = toJson, key = string, word = String, comma = ', ', last = '' } = style
  const joinItems = (items) => items.join(comma) + (items.length ? last : '')
  if (typeof value === 'string') return string(value)
  if (typeof value === 'number') return toJson(value)
  if (Array.isArray(value)) return `[${joinItems(value.map((item) => serializeWithStyle(item, style)))}]`
  if (value === null || value === true || value === false) return word(value)
  return `{${joinItems(Object.entries(value).map(([name, item]) => `${key(name)}: ${serializeWithStyle(item, style)}`))}}`
}

export const PYTHON_STYLE = {
  string: toSingleQuoted,
  word: (value) => ({ true: 'True', false: 'False', null: 'None' })[value],
}

const formatEntries = (values, formatEntry, separator = '') =>
  Object.entries(values)
    .map(([key, value]) => formatEntry(key, value))
    .join(separator)
const formatKeywords = (values) =>
  formatEntries(values, (key, value) => `${key}=${serializeWithStyle(value, PYTHON_STYLE)}`, ', ')
const formatEnvelope = (name, values, key = 'arguments') => toJson({ name, [key]: values })
const formatGemma = (quote, values) =>
  serializeWithStyle(values, { string: (text) => quote + text + quote, key: String, comma: ',' })
const createDsmlFormatter = (wrapper) => (name, values) =>
  `<｜DSML｜${wrapper}><｜DSML｜invoke name="${name}">${formatEntries(values, (key, value) => `<｜DSML｜parameter name="${key}" string="${typeof value === 'string'}">${typeof value === 'string' ? value : toJson(value)}</｜DSML｜parameter>`)}</｜DSML｜invoke></｜DSML｜${wrapper}>`
const encodeEntities = (text) => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')

/** Call formats that can represent any JSON value. */
export const TYPED_FORMATS = {
  hermes: (name, values) => `<tool_call>\n${formatEnvelope(name, values)}\n</tool_call>`,
  'hermes around Python': (name, values) => `<tool_call>[${name}(${formatKeywords(values)})]</tool_call>`,
  'hermes around a fence': (name, values) =>
    `<tool_call>\n\`\`\`json\n${formatEnvelope(name, values)}\n\`\`\`\n</tool_call>`,
  'old Mistral': (name, values) => `[TOOL_CALLS][${formatEnvelope(name, values)}]`,
  'new Mistral': (name, values) => `[TOOL_CALLS]${name}[ARGS]${toJson(values)}`,
  'Llama function tag': (name, values) => `<function=${name}>${toJson(values)}</function>`,
  'Llama python tag': (name, values) => `<|python_tag|>${formatEnvelope(name, values, 'parameters')}`,
  'Llama built-in': (name, values) => `<|python_tag|>${name}.call(${formatKeywords(values)})<|eom_id|>`,
  'Llama 4': (name, values) => `<|python_start|>[${name}(${formatKeywords(values)})]<|python_end|>`,
  'DeepSeek V3': (name, values) =>
    `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>${name}\n\`\`\`json\n${toJson(values)}\n\`\`\`<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  'DeepSeek V3.1': (name, values) =>
    `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>${name}<｜tool▁sep｜>${toJson(values)}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  'DeepSeek V3.2': createDsmlFormatter('function_calls'),
  'DeepSeek V4': createDsmlFormatter('tool_calls'),
  Kimi: (name, values) =>
    `<|tool_calls_section_begin|><|tool_call_begin|>functions.${name}:0<|tool_call_argument_begin|>${toJson(values)}<|tool_call_end|><|tool_calls_section_end|>`,
  Harmony: (name, values) =>
    `<|channel|>commentary to=functions.${name} <|constrain|>json<|message|>${toJson(values)}<|call|>`,
  FunctionGemma: (name, values) =>
    `<start_function_call>call:${name}${formatGemma('<escape>', values)}<end_function_call>`,
  'Gemma 4': (name, values) => `<|tool_call>call:${name}${formatGemma('<|"|>', values)}<tool_call|>`,
  Granite: (name, values) => `<|tool_call|>[${formatEnvelope(name, values)}]`,
  'Phi functools': (name, values) => `functools[${formatEnvelope(name, values)}]`,
  'Phi tokens': (name, values) => `<|tool_call|>${formatEnvelope(name, values)}<|/tool_call|>`,
}

/** Call formats whose values are all strings. */
export const UNTYPED_FORMATS = {
  'Qwen coder': (name, values) =>
    `<tool_call>\n<function=${name}>\n${formatEntries(values, (key, value) => `<parameter=${key}>\n${value}\n</parameter>\n`)}</function>\n</tool_call>`,
  GLM: (name, values) =>
    `<tool_call>${name}\n${formatEntries(values, (key, value) => `<arg_key>${key}</arg_key>\n<arg_value>${value}</arg_value>\n`)}</tool_call>`,
  MiniMax: (name, values) =>
    `<minimax:tool_call><invoke name="${name}">${formatEntries(values, (key, value) => `<parameter name="${key}">\n${value}\n</parameter>`)}</invoke></minimax:tool_call>`,
  'plain XML': (name, values) =>
    `<function_call><name>${name}</name><arguments>${formatEntries(values, (key, value) => `<arg name="${key}" type="string">${encodeEntities(value)}</arg>`)}</arguments></function_call>`,
}

/** Formats that count as calls only if they are the entire response. */
export const CALL_ONLY_FORMATS = {
  JSON: (name, values) => formatEnvelope(name, values, 'parameters'),
  'JSON in a fence': (name, values) => `\`\`\`json\n[${toJson({ function_name: name, parameters: values })}]\n\`\`\``,
  'OpenAI envelope': (name, values) =>
    toJson({ id: 'call_1', type: 'function', function: { name, arguments: toJson(values) } }),
  Python: (name, values) => `${name}(${formatKeywords(values)})`,
  'Python in a fence': (name, values) => `\`\`\`python\n[${name}(${formatKeywords(values)})]\n\`\`\``,
}

/** Splits `text` into chunks whose lengths cycle through `sizes`. */
export function splitIntoChunks(text, sizes) {
  const chunks = []
  for (let index = 0; index < text.length; index += chunks.at(-1).length)
    chunks.push(text.slice(index, index + sizes[chunks.length % sizes.length]))
  return chunks
}
export const chunkSizes = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1, maxLength: 5 })

/** Text made of random `fragments`, which covers more parser branches than random characters do. */
export const arbitraryFragmentText = (fragments, maxLength = 14) =>
  fc.array(fc.constantFrom(...fragments), { maxLength, size: 'max' }).map((parts) => parts.join(''))
