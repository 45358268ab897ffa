import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout } from 'node:timers';

const SOCKET_OPTIONS = { allowHalfOpen: true, noDelay: true };
/** With more than this on its way, the sender is made to wait, as by a TCP window. */
const WINDOW = 2 ** 20;

/** Passes on bytes, the end of the stream and a reset, each after `delay`. Timers of one length fire in order. */
function carry(source: Socket, sink: Socket, delay: number): void {
  let underWay = 0;
  source.on('data', (bytes) => {
    underWay += bytes.length;
    if (underWay > WINDOW) source.pause();
    const onWritten = (): void => {
      underWay -= bytes.length;
      if (underWay <= WINDOW) source.resume();
    };
    setTimeout(() => sink.write(bytes, onWritten), delay);
  });
  source.on('end', () => setTimeout(() => sink.end(), delay));
  source.on('error', () => setTimeout(() => sink.destroy(), delay));
}

/** An address on loopback that leads to `uri`, and adds `roundTrip` milliseconds. */
export async function atDistance(uri: string, roundTrip: number): Promise<{ uri: string } & Disposable> {
  if (roundTrip === 0) return { uri, [Symbol.dispose]() {} };
  const { hostname: host, port } = new URL(uri);
  const server = createServer(SOCKET_OPTIONS, (near) => {
    const far = connect({ ...SOCKET_OPTIONS, host, port: Number(port) });
    carry(near, far, roundTrip / 2);
    carry(far, near, roundTrip / 2);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { uri: `tcp://127.0.0.1:${(server.address() as AddressInfo).port}`, [Symbol.dispose]: () => server.close() };
}
