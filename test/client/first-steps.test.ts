import { inspect } from 'node:util';
import { connect } from 'steadywire';
import { expect, it } from 'vitest';
import { owned, uniqueName, until } from '../support/vitest.ts';

const open = () => owned(connect(`vm://${uniqueName('first-steps')}`, { username: 'ann', password: 'hunter2' }));

it('shows a client as its status in JSON, without the password', async () => {
  const mq = await open();
  mq.on('warning', () => {});
  expect(JSON.stringify(mq)).toBe(JSON.stringify(mq.status));
  expect(JSON.stringify(mq)).not.toContain('hunter2');
});

it('names a message in JSON as in the console, without its content', async () => {
  const mq = await open();
  const { id } = await mq.send('orders', 'private', { properties: { card: 'private' } });
  const message = await mq.receive('orders');
  const shown = { id, destination: 'queue://orders', bodyType: 'text', deliveryCount: 1 };
  expect(JSON.parse(JSON.stringify(message))).toEqual(shown);
  expect(inspect(message)).toBe(inspect(shown));
});

it('says which failure of a handler was the last', async () => {
  const mq = await open();
  const failures = [];
  mq.on('error', ({ message }) => failures.push(message));
  const redelivery = { maximumRedeliveries: 1, initialRedeliveryDelay: 0 };
  await mq.consume('orders', (message) => message.json(), { redelivery });
  await mq.send('orders', 'not JSON');
  await until(() => failures.length === 2);
  expect(failures).toEqual([
    expect.stringContaining('(delivery 1)'),
    expect.stringContaining('(delivery 2, the last)'),
  ]);
});

it("gives the order of consume's arguments when they are swapped", async () => {
  const mq = await open();
  await expect(mq.consume('orders', { concurrency: 2 }, () => {})).rejects.toThrow('and then options');
});

it('blames close(), and not the link, for a send that follows it', async () => {
  const mq = await open();
  await mq.close();
  await expect(mq.send('orders', 'late')).rejects.toThrow('Message not sent: The client was closed');
});
