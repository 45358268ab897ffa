import { randomInt } from 'node:crypto';
import { createServer, type Server } from 'node:net';
import { SteadywireError } from '@steadywire/errors';

// Below the usual ephemeral ranges, so no outgoing socket takes a port while its broker is down.
const FIRST_PORT = 12_000;
const PORT_COUNT = 10_000;
const ATTEMPTS = 200;

/** A loopback port that nothing listens on, and that no other claim on this machine gets. */
export interface PortClaim {
  readonly port: number;
  release(): Promise<void>;
}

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

function close(server: Server): Promise<void> {
  return new Promise((resolve) => server.close(() => resolve()));
}

/** The claim is a listener on a twin port, which the kernel frees however this process ends. */
export async function claimFreePort(): Promise<PortClaim> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = FIRST_PORT + randomInt(PORT_COUNT);
    const twin = await tryListen(port + PORT_COUNT);
    if (!twin) continue;
    twin.unref();
    const probe = await tryListen(port);
    await close(probe ?? twin);
    if (probe) return { port, release: () => close(twin) };
  }
  throw new SteadywireError('INVALID_CONFIG', `No free port from ${FIRST_PORT} up in ${ATTEMPTS} attempts`);
}
