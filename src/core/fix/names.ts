/** The stable names of the local fixes: shown in reports and metrics, and accepted by `fixes.disable`. */
export const FIX_NAMES = [
  'code_fence',
  'surrounding_prose',
  'reasoning_tags',
  'repeated_value',
  'wrapper_key',
  'reasoning_field',
  'cumulative_deltas',

  'trailing_comma',
  'missing_comma',
  'comments',
  'quotes',
  'bare_keys',
  'python_literals',
  'control_characters',
  'invalid_escapes',
  'inner_quotes',
  'missing_closers',
  'surplus_closers',
  'repeated_key',
  'doubled_braces',

  'string_to_number',
  'string_to_boolean',
  'number_to_string',
  'json_in_string',
  'lone_item',
  'optional_null',
  'item_wrapper',
  'flattened_keys',

  'tool_name',
  'command_name',
  'key_name',
  'enum_value',

  'call_id',
  'arguments_object',
  'empty_arguments',
  'call_envelope',
  'duplicate_call',
  'custom_call',

  'text_call',
] as const

export type FixName = (typeof FIX_NAMES)[number]
