import t from 'tap'
import { findLeakedArgument } from '../../../src/core/contract/leaked-arguments.js'

const findLeakKind = (content: string) => findLeakedArgument({ content }, new Set(['content', 'path']))?.kind

t.test('markup for another parameter is found in each format', async (t) => {
  for (const value of [
    'a</｜DSML｜ parameter>\n<｜DSML｜ parameter name="path" string="true">src',
    'a<|"|>,path:<|"|>src',
    'a<escape>,path:<escape>src',
    'a</longcat_arg_value>\n<longcat_arg_key>path</longcat_arg_key>\n<longcat_arg_value>src',
    'a</arg_value><arg_key>path',
    'a</arg><arg name="path">src',
    'a]<]minimax[>[</content>]<]minimax[>[<path>src',
    'a</parameter><parameter=path><div>x</div>',
    `a</parameter><parameter=path>${'x'.repeat(3000)}`,
  ])
    t.equal(findLeakKind(value), 'leaked_markup', value.slice(0, 80))
})

t.test('documents that contain such markup are not leaks', async (t) => {
  for (const value of [
    '<parameter name="a">1</parameter>\n<parameter name="path">b</parameter>\n<footer/>',
    '<content>a</content><path>b</path>',
    'a</parameter><parameter=colour>red',
  ])
    t.equal(findLeakKind(value), undefined, value)
})
