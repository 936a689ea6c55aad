// The measured requests. `buildTurn` builds the model's response from a valid or an invalid ticket.
import { buildRequest, buildText, buildTicketTools, TICKET_SCHEMA } from '../support/samples.mjs'

const buildCallTurn = (args) => ({ calls: [{ name: 'ticket_0', args }] })

export const WORKLOADS = {
  json: {
    title: 'JSON under a schema',
    request: buildRequest('chat', { schema: TICKET_SCHEMA }),
    buildTurn: (ticket) => ({ text: JSON.stringify(ticket) }),
  },
  agent: {
    title: 'Agent step, 30 tools',
    request: buildRequest('chat', { steps: 28, tools: buildTicketTools(30) }),
    buildTurn: buildCallTurn,
  },
  long: {
    title: 'Long agent run',
    request: buildRequest('chat', { steps: 520, tools: buildTicketTools(30) }),
    buildTurn: buildCallTurn,
  },
  stream: {
    title: 'Stream of 200 events',
    request: buildRequest('chat', { tools: buildTicketTools(3), stream: true }),
    buildTurn: (ticket) => ({ text: buildText(400), ...buildCallTurn(ticket) }),
    /** Latency is measured to the arrival of this text. */
    firstToken: '"Move"',
  },
}
