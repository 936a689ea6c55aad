// Renders model output. The output is untrusted, so it only becomes text nodes.
import type { ComponentChildren } from 'preact'
import { useMemo } from 'preact/hooks'
import type { MessageContent, ViolationDetail } from '../../shared/api-types.js'
import { diffTokens, findPointerRange, formatJson, type Highlight } from '../highlights.js'

const TAG_BY_KIND = { violation: 'mark', removed: 'del', added: 'ins' } as const

/** Joins a message's text and tool calls into one string, with the offsets of each call's name and arguments. */
function flattenMessage({ text, calls }: MessageContent) {
  const content = formatJson(text)
  let fullText = content
  const spans = calls.map((call) => {
    if (fullText) fullText += '\n\n'
    const name = { start: fullText.length, end: fullText.length + call.name.length }
    const argumentsText = formatJson(call.arguments)
    fullText += `${call.name}(${argumentsText})`
    return { name, argumentsText, offset: name.end + 1 }
  })
  return { fullText, content, spans }
}

function findViolationRange(
  violation: ViolationDetail,
  { fullText, content, spans }: ReturnType<typeof flattenMessage>,
) {
  const call = spans[violation.call ?? -1]
  if (violation.kind === 'cut_short') {
    const end = fullText.length - (spans.length ? 1 : 0)
    return { start: Math.max(0, end - 1), end }
  }
  const range = findPointerRange(
    call?.argumentsText ?? content,
    violation.path ?? '',
    violation.kind.startsWith('missing'),
  )
  if (!call) return range
  return range ? { start: range.start + call.offset, end: range.end + call.offset } : call.name
}

function HighlightedText({ text, highlights }: { text: string; highlights: readonly Highlight[] }) {
  const nodes: ComponentChildren[] = []
  let offset = 0
  // A highlight nested in another renders only its label.
  for (const { start, end, kind, label } of highlights.toSorted((a, b) => a.start - b.start)) {
    const Tag = TAG_BY_KIND[kind]
    nodes.push(text.slice(offset, start), <Tag data-label={label}>{text.slice(Math.max(offset, start), end)}</Tag>)
    offset = Math.max(offset, end)
  }
  return (
    <pre class="response">
      {nodes}
      {text ? text.slice(offset) : <i class="muted">empty</i>}
    </pre>
  )
}

export const MessageText = ({ message }: { message: MessageContent }) => (
  <HighlightedText text={flattenMessage(message).fullText} highlights={[]} />
)

type HighlightedResponseProps = { message: MessageContent; violations: readonly ViolationDetail[] }

function HighlightedResponse({ message, violations }: HighlightedResponseProps) {
  const highlighted = useMemo(() => {
    const flat = flattenMessage(message)
    const highlights = violations.flatMap((violation, index): Highlight[] => {
      const range = findViolationRange(violation, flat)
      return range ? [{ ...range, kind: 'violation', label: index + 1 }] : []
    })
    return { text: flat.fullText, highlights }
  }, [message])
  return <HighlightedText {...highlighted} />
}

type SideBySideProps = { left: ComponentChildren; title: string; children: ComponentChildren }

const SideBySide = ({ left, title, children }: SideBySideProps) => (
  <div class="diff">
    <div>
      <h4>Model output</h4>
      {left}
    </div>
    <div>
      <h4>{title}</h4>
      {children}
    </div>
  </div>
)

function Diff({ before, after, title }: { before: MessageContent; after: MessageContent; title: string }) {
  const { original, fixed, removed, added } = useMemo(() => {
    const [original, fixed] = [flattenMessage(before).fullText, flattenMessage(after).fullText]
    return { original, fixed, ...diffTokens(original, fixed) }
  }, [before, after])
  return (
    <SideBySide left={<HighlightedText text={original} highlights={removed} />} title={title}>
      <HighlightedText text={fixed} highlights={added} />
    </SideBySide>
  )
}

type ResponseOutputProps = {
  original: MessageContent
  fixed?: MessageContent
  isFixApplied: boolean
  violations: readonly ViolationDetail[]
}

/** A violation's `path` refers to the fixed output, so it is highlighted there. */
export function ResponseOutput({ original, fixed, isFixApplied, violations }: ResponseOutputProps) {
  if (!fixed) return <HighlightedResponse message={original} violations={violations} />
  const title = isFixApplied ? 'After local fixes' : 'With local fixes, which were not applied'
  if (!violations.length) return <Diff before={original} after={fixed} title={title} />
  return (
    <SideBySide left={<MessageText message={original} />} title="As parsed">
      <HighlightedResponse message={fixed} violations={violations} />
    </SideBySide>
  )
}
