import t from 'tap'
import { findMatchingName, matchToolName } from '../../../src/core/fix/name-matching.js'

t.test('letter case and separator style are matched', async (t) => {
  for (const rawName of [
    'TideTable',
    'tideTable',
    'tide-table',
    'Tide Table',
    'tide.table',
    'TIDE_TABLE',
    'tidetable',
  ]) {
    t.equal(findMatchingName(rawName, ['tide_table', 'tide_tables']), 'tide_table', rawName)
  }
  t.equal(findMatchingName('addressLine1', ['address_line_1']), 'address_line_1')
  t.equal(findMatchingName('ÉTÉ', ['été', 'été']), 'été')
  t.equal(findMatchingName('id', ['ID', 'id']), 'id')
})

t.test('a name with a different meaning or several candidates is not matched', async (t) => {
  for (const [rawName, ...allowedNames] of [
    ['-1', '1'],
    ['1.5', '15', '1-5'],
    ['1-2', '12'],
    ['C++', 'C'],
    ['A-', 'A'],
    ['_id', 'id'],
    ['.5', '5'],
    ['shift -5', 'shift 5'],
    ['UTC-5', 'UTC+5'],
    ['-', ''],
    ['tide_tabel', 'tide_table'],
    ['UserId', 'user_id', 'userId'],
  ]) {
    t.equal(findMatchingName(rawName, allowedNames), undefined, rawName)
  }
})

t.test('a name may carry a prefix or a template token', async (t) => {
  const tools = new Set(['check_stock', 'wipe', 'functions.own', 'own'])
  for (const rawName of [
    'functions.check_stock',
    'functions.checkStock:0',
    'check_stock<|channel|>commentary',
    'functions.check_stock<|channel|>commentary <|constrain|>json',
    '<|tool_call_begin|>functions.check_stock:12',
    'check_stock<｜tool▁sep｜>',
    'check_stock<|channel|>commentaryjson',
    '<tool_call>check_stock',
    'check_stock\n</tool_call>',
    '[TOOL_CALLS]check_stock[ARGS]',
  ]) {
    t.equal(matchToolName(rawName, tools), 'check_stock', rawName)
  }
  t.equal(matchToolName('functions.own', tools), 'functions.own')
  for (const rawName of ['other.check_stock', 'check_stock<|sep|>wipe', 'stock<|channel|>commentary', '']) {
    t.equal(matchToolName(rawName, tools), undefined, rawName)
  }
})
