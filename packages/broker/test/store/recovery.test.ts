import { appendFileSync, cpSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { scratchDirectory } from '../../../../test/support/vitest.ts';
import { add, bodiesOf, contentsOf, declare, journalFiles, open, remove, snapshot } from './support.ts';

const failure = (message) => ({ code: 'STORE_FAILED', message: expect.stringMatching(message) });

/** A closed journal of three writes, with its length and contents before each and after the last. */
async function smallJournal(options) {
  const directory = scratchDirectory();
  const store = await open(directory, options);
  const stages = [{ length: 24, contents: contentsOf(store) }];
  const write = async (...changes) => {
    const added = await store.write(changes);
    stages.push({ length: statSync(journalFiles(directory).at(-1)).size, contents: contentsOf(store) });
    return added;
  };
  const [first] = await write(add('one'));
  await write(add('two'), remove(first), declare('s', 'record'));
  await write(add('three'));
  await store.close();
  return { directory, stages, files: journalFiles(directory) };
}

async function expectRefusal(directory, message) {
  const before = snapshot(directory);
  await expect(open(directory)).rejects.toMatchObject(failure(message));
  expect(snapshot(directory)).toEqual(before);
}

function flipped(bytes, offset) {
  const copy = Buffer.from(bytes);
  copy[offset] ^= 0x10;
  return copy;
}

describe('opening a journal', () => {
  it('keeps exactly the whole writes, wherever the newest file is cut, and goes on from there', async () => {
    const { directory, stages, files } = await smallJournal();
    const whole = readFileSync(files[0]);
    for (let length = 24; length <= whole.length; length++) {
      writeFileSync(files[0], whole.subarray(0, length));
      const { contents } = stages.findLast((stage) => stage.length <= length);
      const store = await open(directory);
      expect(contentsOf(store), `cut at ${length}`).toEqual(contents);
      await store.write([add('next')]);
      await store.close();
      const reopened = await open(directory);
      expect(bodiesOf(reopened)).toEqual([...contents.messages.map(({ body }) => body), 'next']);
      await reopened.close();
    }
  });

  it.each([
    ['zeros', () => Buffer.alloc(5000)],
    ['a copy of earlier records', (whole) => whole.subarray(24)],
  ])('drops %s after the last record', async (_, tail) => {
    const { directory, stages, files } = await smallJournal();
    appendFileSync(files[0], tail(readFileSync(files[0])));
    expect(contentsOf(await open(directory))).toEqual(stages.at(-1).contents);
  });

  it('stops at a changed bit in any byte that was confirmed, and changes no file', async () => {
    const { directory, stages, files } = await smallJournal();
    const whole = readFileSync(files[0]);
    for (let offset = 0; offset < stages.at(-1).length; offset++) {
      writeFileSync(files[0], flipped(whole, offset));
      await expectRefusal(directory, /0001\.journal (is damaged at byte \d+|has format)/);
    }
  });

  it('stops at damage to the last write before a crash, once a clean stop has followed', async () => {
    const { directory, stages, files } = await smallJournal();
    truncateSync(files[0], stages.at(-1).length);
    await (await open(directory)).close();
    writeFileSync(files[0], flipped(readFileSync(files[0]), stages.at(-1).length - 1));
    await expectRefusal(directory, /a record fails its checksum/);
  });

  it('stops wherever a finished file is cut, or if one is missing', async () => {
    const { directory, files } = await smallJournal({ segmentBytes: 50 });
    expect(files).toHaveLength(3);
    for (let length = statSync(files[1]).size - 1; length >= 0; length--) {
      truncateSync(files[1], length);
      await expectRefusal(directory, /0002\.journal is damaged/);
    }
    rmSync(files[1]);
    await expectRefusal(directory, /lacks its file number 2/);
    rmSync(files[0]);
    await expectRefusal(directory, /lacks its file number 1/);
  });

  it('stops at a newer format', async () => {
    const { directory, files } = await smallJournal();
    const file = readFileSync(files[0]);
    file.writeInt32BE(2, 8);
    writeFileSync(files[0], file);
    await expectRefusal(directory, /has format 2; this release reads only format 1/);
  });

  it.each(['db.data', 'db-1.log'])("leaves a directory with KahaDB's %s untouched", async (name) => {
    const directory = scratchDirectory();
    writeFileSync(join(directory, name), 'theirs');
    await expectRefusal(directory, /holds a KahaDB store/);
  });

  it('clears away what an interrupted compaction left', async () => {
    const { directory, files } = await smallJournal({ segmentBytes: 50 });
    const replaced = readFileSync(files[1]);
    const store = await open(directory, { segmentBytes: 50 });
    await store.write([...store.messages()].map((message) => remove(message)));
    await store.close();
    const compacted = snapshot(directory);
    expect(compacted).not.toHaveProperty([basename(files[1])]);
    writeFileSync(files[1], replaced);
    writeFileSync(join(directory, 'journal.draft'), 'half');
    expect(bodiesOf(await open(directory))).toEqual([]);
    expect(snapshot(directory)).toEqual(compacted);
  });

  it('reads a journal that was written in format 1', async () => {
    const directory = scratchDirectory();
    cpSync(new URL('../fixtures/journal-format-1', import.meta.url), directory, { recursive: true });
    const store = await open(directory);
    const plain = { priority: 4, expiresAt: 0, deliverAt: 0 };
    expect(contentsOf(store)).toEqual({
      bytes: 422,
      declared: { 'durable:é': 'selector' },
      messages: [
        { id: 1, owners: ['durable:é'], ...plain, body: 'shared'.padEnd(400, '.') },
        { id: 4, owners: ['q'], priority: 9, expiresAt: 4e12, deliverAt: 3e12, body: 'urgent, and for later!' },
      ],
    });
    expect(store.highestSequence('ID:producer:1:1')).toBe(2 ** 40);
  });
});

it('refuses to hand out a message that was damaged after the start', async () => {
  const { directory, files } = await smallJournal();
  const store = await open(directory);
  const whole = readFileSync(files[0]);
  writeFileSync(files[0], flipped(whole, whole.indexOf('three')));
  const [two, three] = store.messages();
  expect(store.read(two).toString()).toBe('two');
  expect(() => store.read(three)).toThrow(expect.objectContaining(failure(/a message fails its checksum/)));
});
