import { expect, it } from 'vitest';
import { browse, describeWithArtemis, numbered, owned, startArtemis } from '../support/vitest.ts';
import { open } from './support.ts';

const QUEUES = numbered(4).map((number) => `paged.${number}`);
/** In nanoseconds. Pages reach the disk long before the commits that make them count. */
const SLOW_JOURNAL =
  '<journal-buffer-timeout>200000000</journal-buffer-timeout><page-sync-timeout>1000000</page-sync-timeout>';

describeWithArtemis('an address that pages', () => {
  it('keeps each confirmed send when the broker is killed at a confirmation', async () => {
    const addressSettings = { 'paged.#': { 'max-size-bytes': 0, 'page-size-bytes': '1M' } };
    const broker = await owned(startArtemis({ addressSettings, xml: SLOW_JOURNAL }));
    const client = await open(broker.uri);
    await Promise.all(QUEUES.map((queue) => client.send(queue, 'first')));
    const [sends, confirmed] = [[], []];
    let killed: Promise<unknown> | undefined;
    const send = async (number) => {
      await client.send(QUEUES[number % QUEUES.length], String(number));
      if (confirmed.push(String(number)) === 1) killed = broker.kill();
    };
    while (!killed) {
      sends.push(send(sends.length).catch(() => {}));
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
    await Promise.all([killed, ...sends]);
    await broker.start();
    const reader = await open(broker.uri);
    const stored = new Set((await Promise.all(QUEUES.map((queue) => browse(reader, queue)))).flat());
    expect(confirmed.filter((text) => !stored.has(text))).toEqual([]);
  });
});
