// When a queue's cache fills, ActiveMQ notes where to go on reading from the store. It notes too early a place if the
// cache has had both plain and transacted sends, and later takes what it reads again for duplicates.
import { describe, expect, it } from 'vitest';
import { deadLettersOf } from '../client/helpers.ts';
import { browse, describeWithActiveMq, numbers, sharedActiveMq, uniqueName } from '../support/vitest.ts';
import { drainJson, exchangeOf, isResponse, MODES, openObserver, openSender, padded, publishes, WAYS } from './helpers.ts';

const [COUNT, BURST] = [1200, 100];

describeWithActiveMq("a backlog beyond a queue's memory", () => {
  const broker = sharedActiveMq({
    storeAttributes: { journalDiskSyncStrategy: 'never' },
    policies: '<policyEntry queue="deep.>" memoryLimit="2mb" maxBrowsePageSize="2000"/>',
  });

  async function sendBacklog(way, mq, queue, first) {
    for (let start = first; start < COUNT; start += BURST) {
      await way.send(mq, queue, numbers(Math.min(BURST, COUNT - start), start).map((number) => padded(number, 1000)));
    }
  }

  async function expectEachOnce(queue) {
    const observer = await openObserver(broker);
    await browse(observer, queue, () => {});
    const delivered = await drainJson(observer, queue);
    const distinct = new Set(delivered).size;

    expect({
      missing: COUNT - distinct,
      doubled: delivered.length - distinct,
      dead: (await deadLettersOf(observer, queue)).length,
    }).toEqual({ missing: 0, doubled: 0, dead: 0 });
    expect(delivered).toEqual(numbers(COUNT));
  }

  describe.each(WAYS)('with $name', (way) => {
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
    const [{ mq, proxy, onFrame }, queue] = [await openSender(broker, mode), uniqueName('deep')];
    let first: string | undefined;
    onFrame((frame) => {
      if (publishes(frame)) first ??= exchangeOf(frame);
      if (!isResponse(frame) || exchangeOf(frame) !== first) return;
      onFrame(undefined);
      proxy.cut();
    });
    await sendBacklog(mode, mq, queue, 0);

    expect(mq.status.counters.interruptions).toBe(1);
    await expectEachOnce(queue);
  });
});
