// When a queue's cache fills, ActiveMQ notes where to go on reading from the store. It notes too early a place if the
// cache has had both plain and transacted sends, and later takes what it reads again for duplicates.
import { describe, expect, it } from 'vitest';
import { deadLettersOf } from '../client/helpers.ts';
import { browse, describeWithActiveMq, numbers, sharedActiveMq, uniqueName } from '../support/vitest.ts';
import { drainJson, loseNextConfirmation, MODES, openObserver, openSender, TRANSACTION } from './helpers.ts';

/** The cache holds some 2,800 of them, which is more than the 2,048 ids that the queue's audit remembers. */
const COUNT = 4000;
const BURST = 200;

describeWithActiveMq("a backlog beyond the broker's memory", () => {
  const broker = sharedActiveMq({
    storeAttributes: { journalDiskSyncStrategy: 'never' },
    xml: '<systemUsage><systemUsage><memoryUsage><memoryUsage limit="4 mb"/></memoryUsage></systemUsage></systemUsage>',
  });

  async function sendBacklog(way, mq, queue, first) {
    for (let start = first; start < COUNT; start += BURST) {
      await way.send(mq, queue, numbers(Math.min(BURST, COUNT - start), start));
    }
  }

  async function expectEachOnce(queue) {
    const observer = await openObserver(broker);
    await browse(observer, queue);
    const delivered = [];
    // Stranded messages hold back any marker that follows them, so only silence can show that they will not come.
    for await (const message of observer.messages(queue, { timeout: 10_000 })) {
      await message.ack();
      if (delivered.push(message.json()) === COUNT) break;
    }
    const distinct = new Set(delivered).size;

    expect({
      missing: COUNT - distinct,
      doubled: delivered.length - distinct,
      dead: (await deadLettersOf(observer, queue)).length,
    }).toEqual({ missing: 0, doubled: 0, dead: 0 });
    expect(delivered).toEqual(numbers(COUNT));
    expect(await drainJson(observer, queue)).toEqual([]);
  }

  // Java's transactions meet this too. The cure harms on other stores, so it comes only with group commit.
  const labelled = { ...TRANSACTION, name: 'a transaction under group commit', groupCommit: true };

  describe.each([...MODES, labelled])('with $name', (way) => {
    it('is delivered once after a browse, when it began with a lone send', async () => {
      const [{ mq }, queue] = [await openSender(broker, way), uniqueName('deep')];
      await mq.send(queue, 0);
      await sendBacklog(way, mq, queue, 1);
      await expectEachOnce(queue);
    });

    it("is delivered once after a browse, when it began with another client's send", async () => {
      const [{ mq }, queue] = [await openSender(broker, way), uniqueName('deep')];
      await (await openObserver(broker)).send(queue, 0);
      await sendBacklog(way, mq, queue, 1);
      await expectEachOnce(queue);
    });
  });

  // A transacted resend of what the queue already holds misleads the cache in the same way.
  it.each(MODES)('is delivered once after a browse, when a confirmation was lost, with $name', async (mode) => {
    const [sender, queue] = [await openSender(broker, mode), uniqueName('deep')];
    loseNextConfirmation(sender);
    await sendBacklog(mode, sender.mq, queue, 0);

    expect(sender.mq.status.counters.interruptions).toBe(1);
    await expectEachOnce(queue);
  });
});
