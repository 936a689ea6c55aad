import t from 'tap'
import { findUnknownKeyword } from '../../../src/core/schema/unknown-keywords.js'

t.test('an unknown keyword is found with its pointer and a suggestion', async (t) => {
  for (const [schema, keyword, pointer, suggestion] of [
    [{ requird: ['a'] }, 'requird', '#', 'required'],
    [{ properties: { 'a/b': { maximun: 1 } } }, 'maximun', '#/properties/a~1b', 'maximum'],
    [{ items: [{ min_length: 1 }] }, 'min_length', '#/items/0', 'minLength'],
    [{ anyOf: [true, { tpye: 'string' }] }, 'tpye', '#/anyOf/1', 'type'],
    [{ $ref: '#/$defs/a', $defs: { a: { max: 1 } } }, 'max', '#/$defs/a', 'maximum'],
    [{ if: true, else: { ref: '#' } }, 'ref', '#/else', '$ref'],
    [{ additionalProperties: { Enum: [1] } }, 'Enum', '#/additionalProperties', 'enum'],
    [{ type: 'object', name: { type: 'string' } }, 'name', '#', undefined],
    [{ type: 'object', harbour: { type: 'string' } }, 'harbour', '#', undefined],
  ])
    t.strictSame(findUnknownKeyword(schema), { keyword, pointer, suggestion })
})

t.test('annotations, extensions, property names and data are not unknown keywords', async (t) => {
  const data = { maximun: 1 }
  for (const schema of [
    true,
    { title: 'A', $comment: 'v2', deprecated: true, contentMediaType: 'text/plain', name: 'a', version: 2 },
    { 'x-owner': data, 'ui:widget': 'text', discriminator: { propertyName: 'kind' }, markdownDescription: 'A' },
    { default: data, const: data, enum: [data], examples: [data], example: data },
    { properties: { requird: true }, patternProperties: { tpye: true }, dependentRequired: { maximun: ['a'] } },
    { $ref: '#/shared/types/count', shared: { types: { count: { type: 'integer' } } } },
  ])
    t.equal(findUnknownKeyword(schema), undefined, JSON.stringify(schema))
})
