import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';

export interface Listener extends AsyncDisposable {
  port: number;
  uri: string;
  /** Every socket accepted so far, closed ones included. */
  sockets: Socket[];
  close(): Promise<void>;
}

/** A loopback listener that hands each socket to `serve`, to play a foreign server or one that hangs up. */
export async function startListener(serve: (socket: Socket) => void, port = 0): Promise<Listener> {
  const sockets: Socket[] = [];
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => {}));
    serve(socket);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const bound = (server.address() as AddressInfo).port;
  const close = async (): Promise<void> => {
    for (const socket of sockets) socket.destroy();
    await new Promise((resolve) => server.close(resolve));
  };
  return { port: bound, uri: `tcp://127.0.0.1:${bound}`, sockets, close, [Symbol.asyncDispose]: close };
}

/** A dead host: it accepts TCP, reads, and never says a word. */
export function startMuteListener(port = 0): Promise<Listener> {
  return startListener((socket) => socket.resume(), port);
}
