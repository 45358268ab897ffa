import { decodeText } from '@steadywire/openwire';
import { deferred } from '@steadywire/transports';
import { expect, it } from 'vitest';
import { describeWithArtemis, next, numbered, sharedArtemis, uniqueName, until } from '../support/vitest.ts';
import { fill, open, openProxied } from './support.ts';

const QUICK = Array<string>(200).fill('quick');
const SLOW = numbered(14);

describeWithArtemis("Artemis's limit of ten deliveries", () => {
  const broker = sharedArtemis();

  /** Loses the connection once in each slow message's handler. Returns what the broker has dead-lettered of them. */
  async function deadAfterLosses(queue: string, options = {}): Promise<string[]> {
    const [{ client, proxy }, other] = [await openProxied(broker), await open(broker.uri)];
    const [handled, dead, done] = [[], [], deferred()];
    const note = (list: string[], text: string): void => {
      list.push(text);
      if (new Set([...handled, ...dead]).size === SLOW.length) done.resolve();
    };
    await other.consume('DLQ', (message) => note(dead, message.text()), {
      selector: `queue = '${queue}'`,
      prefetch: 100,
    });
    const consumer = await client.consume(
      queue,
      async (message) => {
        if (message.text() === 'quick') return;
        await Promise.all([next(client, 'resumed'), proxy.cut()]);
        note(handled, message.text());
      },
      options,
    );
    await done.promise;
    await consumer.close();
    return dead;
  }

  /** Has the broker count so many deliveries of all that the queue holds. */
  async function wear(queue: string, deliveries: number): Promise<void> {
    const { client, proxy, frames } = await openProxied(broker);
    const stream = client.messages(queue, { prefetch: 100 });
    for (let round = 1; round <= deliveries; round++) {
      await until(() => frames.toClient.filter(({ message }) => message).length === round * SLOW.length);
      await Promise.all([next(client, 'resumed'), proxy.cut()]);
    }
    await stream.return();
  }

  it('spares the messages that a consumer took while it was fast', async () => {
    const [client, queue] = [await open(broker.uri), uniqueName()];
    await fill(client, queue, [...QUICK, ...SLOW], { properties: { queue } });
    expect(await deadAfterLosses(queue)).toEqual([]);
  });

  it('spares worn messages behind new ones of a higher priority', async () => {
    const [client, queue] = [await open(broker.uri), uniqueName()];
    await fill(client, queue, SLOW, { properties: { queue } });
    await wear(queue, 5);
    await fill(client, queue, QUICK, { priority: 9 });
    expect(await deadAfterLosses(queue)).toEqual([]);
  });

  it('spares worn messages where a batch has room for all, since each is handled alone', async () => {
    const [{ client, proxy }, queue] = [await openProxied(broker), uniqueName()];
    await fill(client, queue, SLOW);
    await wear(queue, 5);
    const counts: number[] = [];
    proxy.onFrame(({ direction, decode }) => {
      const { message } = direction === 'toClient' ? decode() : { message: null };
      if (message?.destination.name === queue && decodeText(message.content) === SLOW.at(-1))
        counts.push(message.redeliveryCounter);
    });
    const handled: string[] = [];
    await client.consumeBatch(queue, async ([message]) => {
      if (handled.length < 4) await Promise.all([next(client, 'resumed'), proxy.cut()]);
      handled.push(message.text());
    });
    await until(() => handled.length === SLOW.length);
    // Only the first loss, before the consumer knew of the wear, may have counted against the last message.
    expect(counts.at(-1)).toBeLessThanOrEqual(6);
  });
});
