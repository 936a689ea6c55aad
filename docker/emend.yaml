# The container's configuration when EMEND_UPSTREAM is set and EMEND_CONFIG is not.
# For routes of your own, copy this file into config/ and name the copy in EMEND_CONFIG.
server:
  api_keys: ["${EMEND_API_KEY:-}"]
  admin_key: ${EMEND_ADMIN_KEY:-}
  unready_ms: ${EMEND_UNREADY_MS:-0}
  drain_ms: ${EMEND_DRAIN_MS:-300000}
redis: ${REDIS_URL:-}

upstreams:
  default:
    url: ${EMEND_UPSTREAM}
    api_key: ${EMEND_UPSTREAM_KEY:-}
