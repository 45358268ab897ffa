import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { scratchDirectory } from '../../../../test/support/vitest.ts';
import { add, bodiesOf, open, remove } from './support.ts';

// A disk of a set size around one real directory. Like a real one, it takes part of a write before it refuses the rest.
const disk = vi.hoisted(() => ({ free: undefined, beforeSync: undefined }));
const noSpace = vi.hoisted(() => () => Object.assign(new Error('no space left on device'), { code: 'ENOSPC' }));

vi.mock('node:fs', async (importOriginal) => {
  const fs = await importOriginal();
  const writeSync = (fd, buffer, offset, length, position) => {
    if (disk.free() <= 0) throw noSpace();
    return fs.writeSync(fd, buffer, offset, Math.min(length, disk.free()), position);
  };
  return { ...fs, writeSync };
});

vi.mock('node:fs/promises', async (importOriginal) => {
  const fs = await importOriginal();
  const limited = (write) => async (target, data, options) => {
    const bytes = Buffer.concat([data].flat());
    const room = Math.max(0, disk.free());
    await write(target, bytes.subarray(0, room), options);
    if (bytes.length > room) throw noSpace();
  };
  const open = async (...args) => {
    const handle = await fs.open(...args);
    const datasync = handle.datasync.bind(handle);
    return Object.assign(handle, { datasync: async () => datasync(await disk.beforeSync()) });
  };
  const statfs = async () => ({ bavail: disk.free(), bsize: 1 });
  return { ...fs, open, statfs, appendFile: limited(fs.appendFile), writeFile: limited(fs.writeFile) };
});

let directory = '';
let capacity = 0;

beforeEach(() => {
  directory = scratchDirectory();
  capacity = 1024 ** 2;
  const sizeOf = (name) => statSync(join(directory, name), { throwIfNoEntry: false })?.size ?? 0;
  disk.free = () => readdirSync(directory).reduce((left, name) => left - sizeOf(name), capacity);
  disk.beforeSync = vi.fn();
});

describe('syncing', () => {
  it('comes before any confirmation, and is shared by concurrent writes', async () => {
    const store = await open(directory);
    await store.write([add('first')]);
    const confirmed = vi.fn();
    const confirmedAtSync = [];
    disk.beforeSync = () => void confirmedAtSync.push(confirmed.mock.calls.length);
    await Promise.all(Array.from({ length: 500 }, () => store.write([add('x')]).then(confirmed)));
    expect(confirmedAtSync).toEqual([0]);
  });

  it('is not tried again after it has failed', async () => {
    const store = await open(directory);
    await store.write([add('safe')]);
    disk.beforeSync.mockRejectedValueOnce(Object.assign(new Error('i/o error'), { code: 'EIO' }));
    const failure = { code: 'STORE_FAILED', cause: { code: 'EIO' } };
    await expect(store.write([add('doubtful')])).rejects.toMatchObject(failure);
    await expect(store.write([add('later')])).rejects.toMatchObject(failure);
    expect(bodiesOf(store)).toEqual(['safe']);
  });
});

describe('a full disk', () => {
  const body = (number) => String(number).padEnd(2000, '.');

  /** Adds messages until one is refused, and returns how many were taken. */
  async function fill(store, owner) {
    for (let count = 0; ; count++) {
      try {
        await store.write([add(body(count), { owners: [owner] })]);
      } catch (error) {
        expect(error.code).toBe('BROKER_FULL');
        return count;
      }
    }
  }

  it.each([
    ['many files', 64 * 1024],
    ['less than one file', undefined],
  ])('of %s loses nothing, reopens, and is freed by consumers', async (_, segmentBytes) => {
    const first = await open(directory, { segmentBytes });
    const count = await fill(first, 'q');
    expect(count).toBeGreaterThan(300);
    await first.close();

    const store = await open(directory, { segmentBytes });
    expect(bodiesOf(store)).toEqual(Array.from({ length: count }, (_, number) => body(number)));
    for (const message of [...store.messages()]) await store.write([remove(message)]);
    expect(await fill(store, 'q')).toBeGreaterThan(count * 0.7);
  });

  it('is freed behind an older backlog that stays', async () => {
    const store = await open(directory, { segmentBytes: 64 * 1024 });
    for (let number = 0; number < 100; number++) await store.write([add(body(number), { owners: ['stuck'] })]);
    const count = await fill(store, 'q');
    for (const message of [...store.messages()].slice(100)) await store.write([remove(message)]);
    expect(await fill(store, 'q')).toBeGreaterThan(count * 0.7);
  });

  it('refuses only the writes that add, when something else has filled it', async () => {
    const store = await open(directory);
    const [one, two] = await store.write([add('one'), add('two')]);
    capacity -= disk.free() - 10;
    const writes = [[add('refused'), remove(two)], [remove(one)], []].map((changes) => store.write(changes));
    const outcomes = (await Promise.allSettled(writes)).map(({ reason }) => reason?.code);
    expect(outcomes).toEqual(['BROKER_FULL', undefined, undefined]);
    capacity *= 10;
    await store.write([add('three')]);
    await store.close();
    expect(bodiesOf(await open(directory))).toEqual(['two', 'three']);
  });
});
