import { callGateway } from '../support/client.js'
import { startRoute } from '../support/gateway.js'

export const FORECAST_CHOICE = { type: 'function', function: { name: 'forecast' } }

export const buildErrorTurn = (status, error) => ({ status, body: JSON.stringify({ error }) })

export const buildStreamTurn = (body, headers?) => ({
  body,
  headers: { 'content-type': 'text/event-stream', ...headers },
})

/** Starts a gateway whose only upstream is `upstream`, with the profile named `profile`. */
export const startWithProfile = (t, upstream, profile, route?) =>
  startRoute(t, { upstream: { url: upstream.url, settings: { profile } } }, route)

/** Returns a function that sends a request which `primary` fails, so that it escalates to `secondary`. */
export const createEscalator =
  (primary, secondary) =>
  async (t, { profile, model, request, turns, mode, target }: any) => {
    primary.setScript(['No.'])
    secondary.setScript(turns)
    const upstreams = { primary, secondary: { url: secondary.url, settings: { profile } } }
    const ladder = [
      { upstream: 'primary', reasks: 0 },
      { upstream: 'secondary', model, ...target },
    ]
    const response = await callGateway(await startRoute(t, upstreams, { ladder }), request, mode)
    return { response, body: secondary.requests[0].body }
  }
