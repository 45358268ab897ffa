import { randomInt } from 'node:crypto';
import { createServer, type Server } from 'node:net';

// Below every system's ephemeral range, so no outgoing socket takes a port while its broker is down.
const FIRST_PORT = 12_000;
const PORT_COUNT = 10_000;
const ATTEMPTS = 200;

function tryListen(port: number): Promise<Server | undefined> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', (error: NodeJS.ErrnoException) => {
      if (error.code === 'EADDRINUSE') resolve(undefined);
      else reject(error);
    });
    server.listen(port, '127.0.0.1', () => resolve(server));
  });
}

/**
 * A loopback port that nothing listens on, and that no other caller on this machine gets while this process lives.
 * The claim is a listener on a twin port, which the kernel frees however the process ends.
 */
export async function claimPort(): Promise<number> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = FIRST_PORT + randomInt(PORT_COUNT);
    const claim = await tryListen(port + PORT_COUNT);
    if (!claim) continue;
    claim.unref();
    const probe = await tryListen(port);
    if (!probe) continue;
    await new Promise((resolve) => probe.close(resolve));
    return port;
  }
  throw new Error(`No free port from ${FIRST_PORT} up in ${ATTEMPTS} attempts`);
}
