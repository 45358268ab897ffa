import * as wire from '@steadywire/openwire';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { JournalStore } from '../../packages/broker/src/store/journal-store.ts';
import { eventually, numbered, owned, scratchDirectory } from '../support/vitest.ts';
import { textOf, WirePeer } from '../support/wire-peer.ts';
import { delayedBy, KIB_OF_TEXT, start } from './helpers.ts';

const SOUND = vi.hoisted(() => ({
  fault: undefined,
  takes: 1024,
  failingReads: 0,
  beforeSync() {},
  endSync() {},
}));
const disk = vi.hoisted(() => ({ ...SOUND }));

// With a fault, the disk fails each write of more than it `takes`, and so may still take a short message or a removal.
vi.mock('node:fs', async (importOriginal) => {
  const fs = await importOriginal();
  const fail = (code) => {
    throw Object.assign(new Error(code), { code });
  };
  const writeSync = (fd, buffer, offset, length, position) =>
    disk.fault && length > disk.takes ? fail(disk.fault) : fs.writeSync(fd, buffer, offset, length, position);
  const readSync = (...args) => (disk.failingReads-- > 0 ? fail('EIO') : fs.readSync(...args));
  return { ...fs, writeSync, readSync };
});

vi.mock('node:fs/promises', async (importOriginal) => {
  const fs = await importOriginal();
  const open = async (...args) => {
    const handle = await fs.open(...args);
    const datasync = handle.datasync.bind(handle);
    return Object.assign(handle, { datasync: async () => datasync(await disk.beforeSync()) });
  };
  return { ...fs, open };
});

afterEach(() => {
  disk.endSync();
  Object.assign(disk, SOUND);
});

/** Holds up the next sync. Resolves once that has begun, with the function that lets it finish or fail. */
function holdSync() {
  return new Promise((onHeld) => {
    disk.beforeSync = () => {
      disk.beforeSync = SOUND.beforeSync;
      return new Promise((resolve, reject) => {
        disk.endSync = (code) => (code ? reject({ code }) : resolve(undefined));
        onHeld(disk.endSync);
      });
    };
  });
}

it('refuses sends on a full disk, goes on delivering, and loses nothing that it confirmed', async () => {
  const dataDir = scratchDirectory();
  const { broker, logIn } = await start({ dataDir });
  const peer = await logIn();
  for (const text of ['consumed', 'kept']) await peer.send('q', text);
  disk.fault = 'ENOSPC';
  await expect(peer.send('q,other', KIB_OF_TEXT)).rejects.toThrow(/ResourceAllocationException.*full/);
  const { transactionId, commit } = await peer.begin();
  await peer.consume('q');
  const taken = await peer.take(2);
  await peer.ack('standard', taken, { transactionId });
  await peer.send('q', KIB_OF_TEXT, { transactionId });
  await expect(commit()).rejects.toThrow(/ResourceAllocationException/);
  await peer.ack('standard', taken.slice(0, 1));
  disk.fault = undefined;
  await peer.send('q', 'later');
  await broker.kill();
  const again = await (await start({ dataDir })).logIn();
  expect([await again.browse('q'), await again.browse('other')]).toEqual([['kept', 'later'], []]);
});

it('takes the replay of a send that a full disk refused, whatever was pipelined behind it', async () => {
  const dataDir = scratchDirectory();
  const { broker, logIn } = await start({ dataDir });
  const peer = await logIn();
  await peer.send('q', 'first');
  disk.fault = 'ENOSPC';
  // Too large to share a sync with the next.
  const large = KIB_OF_TEXT.repeat(3000);
  const outcomes = await Promise.allSettled([peer.send('q', large), peer.send('q', 'short')]);
  expect(outcomes[0].status).toBe('rejected');
  disk.fault = undefined;
  await broker.kill();
  const again = await (await start({ dataDir })).logIn({ id: peer.id, failoverReconnect: true });
  await again.send('q', 'large', { sequence: 2 });
  expect(await again.browse('q')).toContain('large');
});

it('ends, with no answer to the send, when the disk fails in another way', async () => {
  const { broker, logIn, warnings } = await start({ dataDir: scratchDirectory() });
  const peer = await logIn();
  await peer.send('q', 'first');
  disk.fault = 'EIO';
  await expect(peer.send('q', KIB_OF_TEXT)).rejects.toMatchObject({ code: 'CONNECTION_LOST' });
  expect(await broker.stopped).toMatchObject({ code: 'STORE_FAILED' });
  expect(warnings).toEqual([expect.stringContaining('EIO')]);
});

it('lets no message overtake one that it cannot read', async () => {
  const { logIn } = await start({ dataDir: scratchDirectory() });
  const peer = await logIn();
  // The second is large enough to be written to the socket at once.
  for (const text of ['first', KIB_OF_TEXT.repeat(100)]) await peer.send('q', text);
  disk.failingReads = 1;
  peer.consume('q').catch(() => {});
  await peer.closed;
  expect(peer.inbox.map(({ kind }) => kind)).toEqual([]);
});

it('confirms a replayed transaction only once its first copy is on the disk', async () => {
  const { broker, logIn } = await start({ dataDir: scratchDirectory() });
  const peer = await logIn();
  await peer.send('q', 'first');
  const original = await peer.begin();
  await peer.send('q', 'doubtful', { transactionId: original.transactionId });
  const held = holdSync();
  original.commit().catch(() => {});
  const endSync = await held;

  const again = await owned(WirePeer.open(broker.uri, peer.id));
  // With no session, whose confirmation would wait for the disk.
  const connectionId = wire.ConnectionId.create({ value: peer.id });
  await again.request(wire.ConnectionInfo.create({ connectionId, clientId: peer.id, failoverReconnect: true }));
  again.link.write(wire.ProducerInfo.create({ producerId: again.producerId }));
  const { transactionId, commit } = await again.begin();
  const replayed = Promise.all([again.send('q', 'doubtful', { sequence: 2, transactionId }), commit()]);
  // Its answer shows that the broker has read the commit.
  await again.begin();
  disk.fault = 'ENOSPC';
  disk.takes = 0;
  endSync('ENOSPC');
  await expect(replayed).rejects.toThrow(/ResourceAllocationException/);
});

describe('a disk that has no room even for removals', () => {
  const fill = () => Object.assign(disk, { fault: 'ENOSPC', takes: 0 });

  it('refuses an acknowledgement, and stores it unasked once it can', async () => {
    const { broker, logIn } = await start({ dataDir: scratchDirectory() });
    const peer = await logIn();
    await peer.send('q', 'consumed');
    await peer.consume('q');
    fill();
    await expect(peer.ack('standard', await peer.take(1))).rejects.toThrow(/ResourceAllocationException/);
    disk.fault = undefined;
    await eventually(() => broker.stats().storeBytes).toBe(0);
  });

  it('does not confirm the end of a subscription', async () => {
    const peer = await (await start({ dataDir: scratchDirectory() })).logIn();
    const objectId = await peer.consume({ kind: 'topic', name: 't' }, { subscriptionName: 's' });
    await peer.request(wire.RemoveInfo.create({ objectId }));
    fill();
    const ending = peer.request(wire.RemoveSubscriptionInfo.create({ subscriptionName: 's' }));
    await expect(ending).rejects.toThrow(/ResourceAllocationException/);
  });
});

describe('dead-lettering', () => {
  it('is tried again after a full disk', async () => {
    const { logIn } = await start({ dataDir: scratchDirectory() });
    const peer = await logIn();
    await peer.send('q', KIB_OF_TEXT);
    await peer.consume('q');
    disk.fault = 'ENOSPC';
    await peer.ack('poison', await peer.take(1));
    disk.fault = undefined;
    await peer.consume('ActiveMQ.DLQ');
    expect(textOf(await peer.next())).toBe(KIB_OF_TEXT);
  });

  it('keeps a message that it cannot read', async () => {
    const dataDir = scratchDirectory();
    const { broker, logIn } = await start({ dataDir });
    const peer = await logIn();
    // Too large for the store to have it in hand from the dispatch.
    await peer.send('q', KIB_OF_TEXT.repeat(100));
    await peer.consume('q');
    const taken = await peer.take(1);
    disk.failingReads = 1;
    await expect(peer.ack('poison', taken)).rejects.toMatchObject({ code: 'CONNECTION_LOST' });
    await broker.stopped;
    expect((await start({ dataDir })).statsOf('q').depth).toBe(1);
  });
});

describe.each([
  ['expire', (time) => ({ expiration: time }), 'ActiveMQ.DLQ'],
  ['fall due', (time) => delayedBy(time - Date.now()), 'q'],
])('a backlog whose messages %s together', (_, fieldsFor, target) => {
  afterEach(() => void vi.useRealTimers());

  it('is not read into memory faster than the disk takes it', async () => {
    const dataDir = scratchDirectory();
    const [first, time] = [await start({ dataDir, destinations: target }), Date.now() + 3_600_000];
    const peer = await first.logIn();
    await Promise.all(numbered(12).map(() => peer.send('q', KIB_OF_TEXT.repeat(1024), fieldsFor(time))));
    await first.broker.stop();

    vi.useFakeTimers({ toFake: ['Date'], now: time + 60_000, shouldAdvanceTime: true });
    const read = vi.spyOn(JournalStore.prototype, 'read');
    const policies = [{ destinations: 'q', expireMessagesPeriod: 1 }];
    const { statsOf } = await start({ dataDir, policies });
    const endSync = await holdSync();
    // The start reads each of the 12 once, for its id alone.
    const readBeforeSync = read.mock.calls.length - 12;
    read.mockRestore();
    endSync();
    expect(readBeforeSync).toBeLessThan(6);
    await eventually(() => statsOf(target).depth).toBe(12);
  });
});
