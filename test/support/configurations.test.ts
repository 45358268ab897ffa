import { connect } from 'steadywire';
import { expect, it } from 'vitest';
import {
  COMPOSITE_QUEUE,
  CONFIGURATIONS,
  describeWithActiveMq,
  describeWithPostgres,
  owned,
  shared,
  startActiveMq,
  startConfiguration,
  startDatabaseProxy,
  startPostgres,
} from './vitest.ts';

/** Sends through the first broker and receives from the last, after a failover if they are a pair. */
async function carriesAMessage(name, options) {
  const { brokers, pair, login } = await owned(startConfiguration(name, options));
  const sender = await owned(connect(brokers[0].uri, login));
  await sender.send(`${COMPOSITE_QUEUE.prefix}orders`, 'kept');
  await sender.close();
  await pair?.failOver();
  const receiver = await owned(connect(brokers.at(-1).uri, login));
  const queue = name === 'compositeQueue' ? COMPOSITE_QUEUE.forwardTo[2] : `${COMPOSITE_QUEUE.prefix}orders`;
  expect((await receiver.receive(queue, { timeout: 30_000 }))?.text()).toBe('kept');
}

describeWithActiveMq('the configuration', () => {
  const singles = CONFIGURATIONS.filter((name) => name !== 'jdbc' && name !== 'mkahadb');
  it.each(singles)('%s carries a message', (name) => carriesAMessage(name));
  it('mkahadb keeps a message across a failover', () => carriesAMessage('mkahadb', { pair: true }));
});

describeWithPostgres('the JDBC store', () => {
  const postgres = shared(startPostgres);

  it('keeps a message across a failover', async () => {
    await carriesAMessage('jdbc', { pair: true, jdbc: await postgres.createDatabase() });
  });

  it('reaches its database through a proxy', async () => {
    const proxy = await owned(startDatabaseProxy(await postgres.createDatabase()));
    const broker = await owned(startActiveMq({ jdbc: proxy }));
    const client = (await owned(connect(broker.uri))).on('error', () => {});
    await client.send('orders', 'stored');
    proxy.onQuery = (bytes) => (bytes.includes('never stored') ? 'cut' : undefined);
    await expect(client.send('orders', 'never stored')).rejects.toThrow();
    expect(await postgres.query(proxy, 'SELECT container FROM activemq_msgs')).toEqual(['queue://orders']);
  });
});
