// Finds the sockets and timers that the client opens, among those of the brokers and proxies in the same process.
import { createHook } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import type { Socket } from 'node:net';

const CLIENT_SOURCE = /packages\/(transports|client)\/src\//;

const sockets = new Map<Socket, string>();
const timers = new Map<number, string>();

/** The line that called into Node, if it is the client's. */
function callerInClient(): string | undefined {
  const frames = new Error().stack?.split('\n').slice(1) ?? [];
  const caller = frames.find((frame) => /\.[jt]s:/.test(frame) && !/node:|leaks\.ts/.test(frame));
  return caller && CLIENT_SOURCE.test(caller) ? caller.trim() : undefined;
}

subscribe('net.client.socket', ({ socket }) => {
  const caller = callerInClient();
  if (caller) sockets.set(socket, caller);
  socket.once('close', () => sockets.delete(socket));
});

createHook({
  init(id, type) {
    const caller = type === 'Timeout' && callerInClient();
    if (caller) timers.set(id, caller);
  },
  destroy: (id) => void timers.delete(id),
}).enable();

/** How many sockets the clients of this process have open. */
export function openSockets(): number {
  return sockets.size;
}

/** Where each of the clients' live sockets and timers was made. */
export function leftovers(): string[] {
  return [...sockets.values(), ...timers.values()];
}
