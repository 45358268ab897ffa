// KahaDB closes a full journal file without a sync, unless the last write to it asked for a response.
// A power cut would lose what strace shows to be written and not synced.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { open } from '../client/helpers.ts';
import { runTool, whyNot } from '../support/tools.ts';
import {
  describeUnless,
  numbers,
  owned,
  scratchDirectory,
  sharedActiveMq,
  startJavaPeer,
  uniqueName,
  whyNoActiveMq,
} from '../support/vitest.ts';
import { atDistance } from './helpers.ts';

const BODY = 'x'.repeat(10_000);
const COUNT = 60;
const JOURNAL_CALL = /(write|pwrite64|fsync|fdatasync)\(\d+<.*\/(db-\d+\.log)>(?:, ""\.\.\., (\d+))?/;

const describeWithStrace = describeUnless(() => whyNoActiveMq() ?? whyNot(() => runTool('strace', ['true'])));

describeWithStrace("KahaDB's journal, across rollovers", () => {
  const trace = join(scratchDirectory(), 'trace');
  const broker = sharedActiveMq({
    storeAttributes: { journalMaxFileLength: '128kb' },
    wrap: [
      'strace',
      '-D',
      '-f',
      '--seccomp-bpf',
      '-y',
      '-s0',
      '-e',
      'trace=write,pwrite64,fsync,fdatasync',
      '-o',
      trace,
    ],
  });

  /** How many bytes of messages `send` leaves unsynced. The broker's own records are smaller than a message. */
  async function unsyncedAfter(send) {
    const start = readFileSync(trace).length;
    await send();
    const unsynced = new Map();
    let written = 0;
    for (const line of readFileSync(trace).subarray(start).toString().split('\n')) {
      const [, call, file, size] = JOURNAL_CALL.exec(line) ?? [];
      if (call?.endsWith('sync')) {
        unsynced.set(file, 0);
      } else if (Number(size) >= BODY.length) {
        unsynced.set(file, (unsynced.get(file) ?? 0) + Number(size));
        written += Number(size);
      }
    }
    expect(written).toBeGreaterThan(COUNT * BODY.length);
    expect(unsynced.size).toBeGreaterThan(3);
    return [...unsynced.values()].reduce((sum, bytes) => sum + bytes);
  }

  it.each([
    { to: 'a queue', roundTrip: 0, destination: uniqueName() },
    { to: 'a queue', roundTrip: 20, destination: uniqueName() },
    { to: 'two queues', roundTrip: 0, destination: `${uniqueName()},${uniqueName()}` },
    { to: 'a durable subscription', roundTrip: 0, destination: `topic://${uniqueName()}` },
    { to: 'a durable subscription', roundTrip: 10, destination: `topic://${uniqueName()}` },
  ])(
    'has synced every confirmed default send to $to, over a round trip of $roundTrip ms',
    async ({ roundTrip, destination }) => {
      const address = roundTrip ? await atDistance(broker, roundTrip) : broker;
      const mq = await open(address, '', { groupCommit: false, clientId: uniqueName() });
      if (destination.startsWith('topic://')) await (await mq.consume(destination, () => {}, { durable: 'd' })).close();

      expect(
        await unsyncedAfter(() =>
          mq.sendAll(
            destination,
            numbers(COUNT).map(() => BODY),
          ),
        ),
      ).toBe(0);
    },
  );

  it("has not synced all of a committed transaction of Java's, so the check can fail", async () => {
    const java = await owned(startJavaPeer());
    const [session, queue] = [await (await java.connect(broker.uri)).session('transacted'), uniqueName()];
    const unsynced = await unsyncedAfter(async () => {
      for (const _ of numbers(COUNT)) await session.send(queue, BODY);
      await session.commit();
    });

    expect(unsynced).toBeGreaterThan(BODY.length);
  });
});
