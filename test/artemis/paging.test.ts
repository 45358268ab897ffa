import { expect, it } from 'vitest';
import { browse, describeWithArtemis, numbered, owned, startArtemis } from '../support/vitest.ts';
import { open } from './support.ts';

describeWithArtemis('an address that pages', () => {
  it('keeps each confirmed send when the broker is killed at a confirmation', async () => {
    const addressSettings = { paged: { 'max-size-bytes': '16K', 'page-size-bytes': '8K' } };
    const broker = await owned(startArtemis({ addressSettings }));
    const client = await open(broker.uri);
    const confirmed = [];
    let killed: Promise<unknown> | undefined;
    const send = async (text) => {
      await client.send('paged', text);
      if (confirmed.push(text) === 300) killed = broker.kill();
    };
    await Promise.allSettled(numbered(2000).map(send));
    await killed;
    await broker.start();
    const stored = new Set(await browse(await open(broker.uri), 'paged'));
    expect(confirmed.length).toBeGreaterThanOrEqual(300);
    expect(confirmed.filter((text) => !stored.has(text))).toEqual([]);
  });
});
