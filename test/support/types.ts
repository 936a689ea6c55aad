type Intersection<Union> = (Union extends unknown ? (value: Union) => void : never) extends (value: infer All) => void
  ? All
  : never
type Discriminant = 'kind' | 'ok'

/** A discriminated union whose members can be read without narrowing. A renamed member still fails to compile. */
export type Flattened<Union> = Union & Partial<Intersection<Union extends unknown ? Omit<Union, Discriminant> : never>>
