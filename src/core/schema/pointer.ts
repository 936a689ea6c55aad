// JSON Pointers (RFC 6901).

export type PathSegments = readonly string[]

export const escapePointerSegment = (key: string): string => key.replaceAll('~', '~0').replaceAll('/', '~1')

export const formatPointer = (segments: PathSegments): string =>
  segments.map((key) => `/${escapePointerSegment(key)}`).join('')

export const parsePointer = (pointer: string): PathSegments =>
  pointer
    .split('/')
    .slice(1)
    .map((segment) => segment.replaceAll('~1', '/').replaceAll('~0', '~'))
