/** Markup that is safe to embed. The `html` template tag creates it and escapes every other value. */
export class Html {
  constructor(readonly markup: string) {}
}

export type Content = Html | string | number | false | null | undefined | readonly Content[]

function serializeContent(content: Content): string {
  if (content instanceof Html) return content.markup
  if (Array.isArray(content)) return content.map(serializeContent).join('')
  return content || content === 0
    ? String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
    : ''
}

export const html = (literals: TemplateStringsArray, ...contents: Content[]): Html =>
  new Html(literals.reduce((markup, literal, index) => markup + serializeContent(contents[index - 1]) + literal))
