import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { connect as connectSocket } from 'node:net';
import { connect } from 'steadywire';
import { startCluster, startPair } from 'steadywire/testing';
import { describe, expect, it, vi } from 'vitest';
import {
  next,
  numbers,
  owned,
  runScript,
  scratchDirectory,
  shared,
  testCertificates,
  until,
} from './support/vitest.ts';

const states = ({ members }) => members.map(({ state }) => state);

async function accepts({ port }) {
  const socket = connectSocket(port, '127.0.0.1');
  const isAccepted = await once(socket, 'connect').then(Boolean, () => false);
  socket.destroy();
  return isAccepted;
}

/** Has temporary folders made in an empty one, and returns the function that lists the brokers' own. */
function watchFolders() {
  const folder = scratchDirectory();
  return { env: { TMPDIR: folder }, list: () => readdirSync(folder).filter((name) => name.startsWith('steadywire')) };
}

describe('a pair', () => {
  const pair = shared(() => startPair());
  const standby = () => pair.members.find(({ state }) => state === 'standby');

  it('starts with one member serving, and the other with no port open', async () => {
    expect(states(pair)).toEqual(['serving', 'standby']);
    expect(await pair.active()).toBe(pair.members[0]);
    expect(await Promise.all(pair.members.map(accepts))).toEqual([true, false]);
    await expect(pair.members[1].stats()).rejects.toThrow('Cannot call stats() on broker-2: its state is standby');
    expect(() => pair.memberAt(undefined)).toThrow('is the client connected?');
  });

  it.each([
    ['kill', false],
    ['stop', true],
  ])('fails over by %s, with what was confirmed', async (how, saysGoodbye) => {
    const [former, waiting] = [await pair.active(), standby()];
    const { pid } = former;
    const frames = [];
    const logger = { debug: (_, text) => frames.push(text), info() {}, warn() {}, error() {} };
    const mq = await owned(connect(`${pair.uri}&nested.trace=true`, { logger }));
    expect(pair.memberAt(mq.status.uri)).toBe(former);
    await mq.sendAll(how, numbers(10));

    expect(await pair.failOver(how)).toBe(waiting);
    expect(former.state).toBe('standby');
    expect(() => process.kill(pid, 0)).toThrow('ESRCH');
    await mq.send(how, 'after');
    expect(mq.status).toMatchObject({ uri: waiting.uri, broker: { name: waiting.name } });
    expect((await waiting.stats()).destinations[`queue://${how}`].depth).toBe(11);
    expect(frames.includes('received ShutdownInfo')).toBe(saysGoodbye);
  });

  it('has a frozen member accept, stay mute and keep the store, until it thaws', async () => {
    const [active, waiting] = [await pair.active(), standby()];
    const mq = await owned(connect(pair.uri));
    await active.freeze();
    await active.freeze();
    const socket = connectSocket(active.port, '127.0.0.1');
    await once(socket, 'connect');
    const sending = mq.send('frozen', 'waits');
    // To another queue, or it would wait behind the first and not be sent at all.
    await expect(mq.send('frozen.too', 'hurries', { timeout: 300 })).rejects.toMatchObject({ outcome: 'unknown' });
    expect([socket.bytesRead, mq.status.unconfirmed, active.state, waiting.state]).toEqual([0, 1, 'frozen', 'standby']);
    expect(await pair.active()).toBe(active);

    await active.thaw();
    expect(String(await once(socket, 'data'))).toContain('ActiveMQ');
    socket.destroy();
    await sending;
    expect([active.state, mq.status.counters.interruptions]).toEqual(['serving', 0]);
  });

  it('says when no member can take over, and stops or kills a frozen one', async () => {
    const [active, waiting] = [await pair.active(), standby()];
    await Promise.all([active.freeze(), waiting.freeze()]);
    await active.kill();
    await expect(pair.active()).rejects.toThrow(`${waiting.name} is frozen`);
    await expect(active.freeze()).rejects.toThrow('its state is down');
    await waiting.thaw();
    expect(await pair.active()).toBe(waiting);
    await waiting.freeze();
    await waiting.stop();
    expect([...states(pair), waiting.pid]).toEqual(['down', 'down', undefined]);
  });

  it('ends a start that is under way when it closes, and starts nothing afterwards', async () => {
    const [member] = pair.members;
    const starting = member.start().catch((error) => error.code);
    const { pid } = member;
    await pair.close();
    expect(await starting).toBe('CLOSED');
    expect(() => process.kill(pid, 0)).toThrow('ESRCH');
    await expect(member.restart()).rejects.toMatchObject({ code: 'CLOSED' });
  });
});

describe('a cluster', () => {
  it('has messages follow a consumer that fails over, and a member return with its store', async () => {
    const cluster = await owned(startCluster({ onWarning() {} }));
    const [first, second, third] = cluster.members;
    const mq = await owned(connect(cluster.uri));
    await mq.send('orders', 'stored on the first');
    const resumed = next(mq, 'resumed');
    await first.kill();
    expect(cluster.memberAt((await resumed).uri)).not.toBe(first);
    const seen = [];
    await mq.consume('orders', (message) => void seen.push(message.text()));
    await (await owned(connect(third.uri))).send('orders', 'sent to the third');
    await until(() => seen.length === 1);
    await first.start();
    await until(() => seen.length === 2);
    expect(seen).toEqual(['sent to the third', 'stored on the first']);
    expect([states(cluster), await accepts(first), second.name]).toEqual([Array(3).fill('serving'), true, 'broker-2']);
  });

  it('without bridges, serves a fanout over TLS, and reports a death that nobody asked for', async () => {
    const { ca, server } = await testCertificates();
    const onWarning = vi.fn();
    const tls = { key: server.key, cert: server.cert };
    const { members } = await owned(startCluster({ size: 2, bridge: false, tls, onWarning }));
    const uri = `fanout:(static:(${members.map(({ uri }) => uri)}))?fanOutQueues=true`;
    const mq = await connect(uri, { tls: { ca: ca.cert } });
    await mq.send('copies', 'one');
    await mq.close();
    for (const member of members) expect((await member.stats()).destinations['queue://copies'].depth).toBe(1);

    process.kill(members[0].pid, 'SIGKILL');
    await until(() => members[0].state === 'down');
    expect(onWarning.mock.calls).toEqual([["The broker's process ended with SIGKILL", members[0]]]);
  });
});

describe('nothing is left behind', () => {
  it.each([
    [startPair, { limits: { memroy: 1 } }, 'memroy'],
    [startPair, { dataDir: 'mine' }, 'sets "dataDir" itself'],
    [startPair, { onStandby() {} }, 'must be data'],
    [startCluster, { size: 0 }, 'from 1 to 16'],
  ])('by a start that fails (%#)', async (start, options, words) => {
    const folders = watchFolders();
    vi.stubEnv('TMPDIR', folders.env.TMPDIR);
    const error = await start(options).catch((thrown) => thrown);
    vi.unstubAllEnvs();
    expect(error).toMatchObject({ code: 'INVALID_CONFIG', message: expect.stringContaining(words) });
    expect(folders.list()).toEqual([]);
  });

  it("when the test's process is killed, even with a member frozen", async () => {
    const { env, list } = watchFolders();
    const script = `
      import { startPair } from 'steadywire/testing';
      const pair = await startPair();
      await pair.members[0].freeze();
      console.log(pair.members[0].port);`;
    const child = owned(runScript(script, { env }));
    const port = Number(await child.waitForLine(/\d/));
    expect(list()).toHaveLength(1);
    // The members hold its stderr, so this also waits for them.
    await child.kill();
    expect([list(), await accepts({ port })]).toEqual([[], false]);
  });

  it("when the test's process is killed while a member is loading", async () => {
    const { env, list } = watchFolders();
    const script = `
      import { subscribe } from 'node:diagnostics_channel';
      import { startPair } from 'steadywire/testing';
      subscribe('child_process', ({ process: child }) => child.once('spawn', () => process.kill(process.pid, 'SIGKILL')));
      await startPair();`;
    expect(await owned(runScript(script, { env })).exited).toMatchObject({ signal: 'SIGKILL', stderr: '' });
    expect(list()).toEqual([]);
  });
});
