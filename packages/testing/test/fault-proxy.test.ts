import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { encodeFrame, Response } from '@steadywire/openwire';
import { expect, it, onTestFinished, vi } from 'vitest';
import { claimPort, owned, startListener } from '../../../test/support/vitest.ts';
import { startFaultProxy } from '../src/index.ts';

const frames = (...ids) => Buffer.concat(ids.map((correlationId) => encodeFrame(Response.create({ correlationId }))));
const eventually = (check) => vi.waitFor(check, { timeout: 10_000, interval: 5 });

/** One end of a link, with all that it has read. */
function watch(socket) {
  const chunks = [];
  socket.on('data', (chunk) => chunks.push(chunk)).on('error', () => {});
  const closed = new Promise((resolve) => socket.once('close', resolve));
  const read = () => Buffer.concat(chunks);
  const reads = (bytes) => eventually(() => expect(read().equals(bytes)).toBe(true));
  return { socket, chunks, closed, read, reads };
}

function dial(proxy) {
  const client = watch(connect(proxy.port, '127.0.0.1'));
  onTestFinished(() => void client.socket.destroy());
  return client;
}

async function setUp() {
  const accepted = [];
  const listener = await owned(startListener((socket) => accepted.push(watch(socket))));
  const proxy = await startFaultProxy(listener.uri);
  onTestFinished(() => proxy.close().catch(() => {}));
  const link = async () => {
    const client = dial(proxy);
    await eventually(() => expect(accepted).toHaveLength(1));
    return { client, broker: accepted.pop() };
  };
  return { proxy, link, ...(await link()) };
}

it.each([
  ['frames and a truncated one', frames(1, 2).subarray(0, -1)],
  ['bytes that are not OpenWire', Buffer.concat([Buffer.of(0x16, 3, 1), randomBytes(200_000)])],
])('passes on %s, and then the close', async (_, bytes) => {
  const { proxy, client, broker } = await setUp();
  client.socket.end(bytes);
  await Promise.all([broker.closed, client.closed]);
  await broker.reads(bytes);
  await eventually(() => expect(proxy.links).toEqual([]));
});

it('cuts one link and leaves the other', async () => {
  const { proxy, link, client, broker } = await setUp();
  const other = await link();
  proxy.links[0].cut();
  await Promise.all([client.closed, broker.closed]);
  other.broker.socket.write(frames(1));
  await other.client.reads(frames(1));
  expect(proxy.linkCount).toBe(2);
});

it("cuts the client's side alone", async () => {
  const { proxy, link, client, broker } = await setUp();
  proxy.cutClientSide();
  await client.closed;
  await link();
  expect(broker.socket.readyState).toBe('open');
  proxy.cut();
  await broker.closed;
});

it('drops whole frames in one direction until healed', async () => {
  const { proxy, client, broker } = await setUp();
  proxy.drop('toClient');
  proxy.onFrame((frame) => (frame.decode().correlationId === 4 ? proxy.heal() : undefined));
  client.socket.write(frames(1));
  await broker.reads(frames(1));
  broker.socket.write(frames(2, 3, 4));
  await client.reads(frames(4));
});

it('holds with back-pressure, close included, and releases everything in order', async () => {
  const { proxy, link, client, broker } = await setUp();
  proxy.links[0].mute();
  const bytes = Buffer.alloc(64 << 20, frames(1).fill(0x7f, 0, 1));
  client.socket.end(bytes);
  const other = await link();
  other.client.socket.write(bytes);
  await eventually(() => expect(other.broker.socket.bytesRead).toBe(bytes.length));
  expect([broker.read().length, client.socket.writableLength]).toEqual([0, bytes.length]);
  proxy.release();
  await broker.closed;
  await broker.reads(bytes);
});

it('refuses new links until healed', async () => {
  const { proxy, link } = await setUp();
  proxy.refuse();
  await dial(proxy).closed;
  proxy.heal();
  await link();
  expect([proxy.refusedCount, proxy.linkCount]).toEqual([1, 2]);
});

it('splits and throttles without changing a byte', async () => {
  const { proxy, client, broker } = await setUp();
  const bytes = frames(...Array(20).keys());
  proxy.split(5);
  proxy.throttle(bytes.length * 10);
  const start = performance.now();
  client.socket.write(bytes);
  await broker.reads(bytes);
  expect(broker.chunks.length).toBeGreaterThan(20);
  expect(performance.now() - start).toBeGreaterThan(80);
});

it.each([
  ['cut', [1]],
  ['forward-then-cut', [1, 2]],
])('obeys the verdict %s', async (verdict, forwarded) => {
  const { proxy, client, broker } = await setUp();
  proxy.onFrame(async (frame) => ['drop', 'forward', verdict][frame.decode().correlationId]);
  client.socket.write(frames(0, 1, 2, 3));
  await Promise.all([client.closed, broker.closed]);
  expect(broker.read()).toEqual(frames(...forwarded));
});

it('reports a hook that throws when it closes', async () => {
  const { proxy, client } = await setUp();
  const cause = new Error('mistake');
  proxy.onFrame(() => Promise.reject(cause));
  client.socket.write(frames(1));
  await client.closed;
  await expect(proxy.close()).rejects.toMatchObject({ code: 'HANDLER_FAILED', cause });
});

it('resets the client when the broker is down', async () => {
  const proxy = await owned(startFaultProxy(`tcp://127.0.0.1:${await claimPort()}`));
  expect(await once(dial(proxy).socket, 'error')).toMatchObject([{ code: 'ECONNRESET' }]);
});

it('needs a single address', async () => {
  await expect(startFaultProxy('failover:(tcp://127.0.0.1:1)')).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
});
