// A transport of your own: OpenWire over a Unix socket. Any duplex stream will do, such as a tunnel through a proxy.
import { once } from 'node:events';
import { createConnection, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import type { StreamPlugin } from 'steadywire/transports';

const unix: StreamPlugin = {
  open: ({ target }, signal) => createConnection({ path: decodeURIComponent(target), signal }),
};

const path = join(tmpdir(), `steadywire-${process.pid}.sock`);
const broker = await startBroker({ listen: [] });
const server = createServer((socket) => broker.accept(socket)).listen(path);
await once(server, 'listening');

// The scheme is now a member like any other, so failover reconnects it.
const mq = await connect(`failover:(unix://${encodeURIComponent(path)})`, { plugins: { unix } });
const { id } = await mq.send('orders', { sku: 7 });
console.log(`sent ${id}`);

await mq.close();
await broker.stop();
server.close();
