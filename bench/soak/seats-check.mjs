export default ({ json, tool_calls }) => ({ pass: (tool_calls[0]?.arguments ?? json).seats !== 8 })
