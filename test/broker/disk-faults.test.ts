import { afterEach, expect, it, vi } from 'vitest';
import { scratchDirectory } from '../support/vitest.ts';
import { KIB_OF_TEXT, start } from './helpers.ts';

const disk = vi.hoisted(() => ({ fault: undefined, onFault() {} }));

// The disk fails each write of more than 1 KiB, and so still takes a short message or a removal.
vi.mock('node:fs', async (importOriginal) => {
  const fs = await importOriginal();
  const writeSync = (fd, buffer, offset, length, position) => {
    if (!disk.fault || length <= 1024) return fs.writeSync(fd, buffer, offset, length, position);
    throw Object.assign(new Error(disk.fault), { code: disk.fault });
  };
  return { ...fs, writeSync };
});

afterEach(() => {
  disk.fault = undefined;
});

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
