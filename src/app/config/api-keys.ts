// Compiles `server.api_keys`.
import type { BudgetSettings } from '../../features/budgets/budget.js'
import type { ConfigSource } from './document.js'
import type { Route } from './routes.js'
import type { ServerSettings } from './schema.js'

export interface ApiKey {
  /** A metric label. All plain keys share UNNAMED_KEY. */
  readonly name: string
  readonly key: string
  /** Undefined means all routes. */
  readonly routes?: readonly string[] | undefined
  readonly budget?: BudgetSettings | undefined
}

const UNNAMED_KEY = 'unnamed'

export function compileApiKeys({ api_keys }: ServerSettings, routes: readonly Route[], source: ConfigSource): ApiKey[] {
  const apiKeys: ApiKey[] = []
  for (const [index, entry] of api_keys.entries()) {
    if (typeof entry === 'string') apiKeys.push({ name: UNNAMED_KEY, key: entry })
    if (typeof entry !== 'object') continue
    const createError = (field: string, message: string) =>
      source.createConfigError(['server', 'api_keys', index, field], message)
    const { name, key, budget } = entry
    if (!key) throw createError('key', 'must not be empty')
    if (name === UNNAMED_KEY || apiKeys.some((other) => other.name === name))
      throw createError('name', name === UNNAMED_KEY ? 'is reserved for keys without a name' : 'is used twice')
    // The same key in a plain entry would bypass this one's routes and budget.
    if (api_keys.some((other) => other !== entry && (typeof other === 'object' ? other.key : other) === key))
      throw createError('key', 'is used twice')

    const routeNames = routes.map((route) => route.name)
    const unknownRoute = entry.routes?.find((routeName) => !routeNames.includes(routeName))
    if (unknownRoute)
      throw createError('routes', `"${unknownRoute}" is not one of the routes: ${routeNames.join(', ')}`)
    const unpriced = routes.find(
      ({ name: routeName, settings: { ladder, judge } }) =>
        (entry.routes?.includes(routeName) ?? true) && ![...ladder, judge].some((target) => target?.price),
    )
    if (budget && unpriced)
      throw createError(
        'budget',
        `cannot apply on the route "${unpriced.name}", where no model has a \`price\`. Add one, or list other \`routes\`.`,
      )
    apiKeys.push({ ...entry, key })
  }
  return apiKeys
}
