// Replaces `performance.now` until the test ends, so that deadline tests do not depend on machine speed.

function setClock(t, getTime) {
  performance.now = getTime
  t.teardown(() => delete performance.now)
}

export function advanceClock(t, ms) {
  const now = performance.now.bind(performance)
  setClock(t, () => now() + ms)
}
