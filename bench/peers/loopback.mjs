// Loaded before Portkey, which listens on every interface and has no option to choose one.
import { Server } from 'node:net'

const { listen } = Server.prototype
Server.prototype.listen = function (port, _host, onListening) {
  return listen.call(this, port, '127.0.0.1', onListening)
}
