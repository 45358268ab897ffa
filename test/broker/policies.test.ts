import * as wire from '@steadywire/openwire';
import { expect, it } from 'vitest';
import { numbered } from '../support/vitest.ts';
import { textOf } from '../support/wire-peer.ts';
import { delayedBy, start, withProperties } from './helpers.ts';

async function poisoned(deadLetter, fields) {
  const stage = await start({ policies: [{ destinations: 'q', deadLetter }] });
  const peer = await stage.logIn();
  await peer.send('q', 'bad', fields);
  await peer.consume('q');
  await peer.ack('poison', await peer.take(1));
  return { ...stage, peer };
}

it.each([
  [{ strategy: 'discard' }, {}],
  [{}, { persistent: false }],
])('keeps no dead letter with %o for a message with %o', async (deadLetter, fields) => {
  const { broker } = await poisoned(deadLetter, fields);
  expect([Object.keys(broker.stats().destinations), broker.stats().memoryBytes]).toEqual([['queue://q'], 0]);
});

it('dead-letters a non-persistent message where told to, with a time to live of its own', async () => {
  const deadLetter = { queue: 'dead', processNonPersistent: true, expiration: 3_600_000 };
  const { peer } = await poisoned(deadLetter, { persistent: false });
  await peer.consume('dead');
  const { message } = await peer.next();
  expect(message).toMatchObject({ persistent: true, originalDestination: { name: 'q' } });
  expect(message.expiration).toBeGreaterThan(Date.now());
  expect(wire.decodeMap(message.marshalledProperties).get('originalDeliveryMode')).toBe('NON_PERSISTENT');
});

it('treats every consumer as exclusive where told to', async () => {
  const peer = await (await start({ policies: [{ destinations: 'q', allConsumersExclusiveByDefault: true }] })).logIn();
  const [first] = [await peer.consume('q'), await peer.consume('q')];
  for (const text of numbered(3)) await peer.send('q', text);
  expect((await peer.take(3)).map(({ consumerId }) => consumerId)).toEqual([first, first, first]);
});

it('passes memoryLimit where producerFlowControl is off', async () => {
  const { logIn, statsOf } = await start({
    policies: [{ destinations: 'q', memoryLimit: 1, producerFlowControl: false }],
  });
  const peer = await logIn();
  for (const text of numbered(3)) await peer.send('q', text);
  expect(statsOf('q').depth).toBe(3);
});

it('gives a selector-aware virtual topic only to queues whose consumers want the message', async () => {
  const virtualTopics = [{ name: 'events', prefix: 'for.*.', postfix: '.in', selectorAware: true }];
  const { logIn, statsOf } = await start({ virtualTopics, destinations: 'for.nobody.events.in' });
  const peer = await logIn();
  await peer.consume('for.big.events.in', { selector: 'size > 5' });
  for (const size of [1, 9]) await peer.send({ kind: 'topic', name: 'events' }, `${size}`, withProperties({ size }));
  expect(textOf(await peer.next())).toBe('9');
  expect([statsOf('for.big.events.in').enqueued, statsOf('for.nobody.events.in').enqueued]).toEqual([1, 0]);
});

it('neither delays nor advises where those are switched off', async () => {
  const peer = await (await start({ schedulerSupport: false, advisorySupport: false })).logIn();
  await peer.consume({ kind: 'topic', name: 'ActiveMQ.Advisory.>' });
  await peer.consume('q');
  await peer.send('q', 'now', delayedBy(3_600_000));
  expect(peer.inbox.map(textOf)).toEqual(['now']);
});

it('refuses by name what it cannot do', async () => {
  const { logIn, warnings } = await start({ listen: ['tcp://127.0.0.1:0?daemon=true'] });
  const peer = await logIn();
  await expect(peer.send('q', 'x', withProperties({ AMQ_SCHEDULED_CRON: '* * * * *' }))).rejects.toThrow(/CRON/);
  const transactionId = { kind: 'XaTransactionId', formatId: 1, globalTransactionId: null, branchQualifier: null };
  await expect(peer.request(wire.TransactionInfo.create({ transactionId }))).rejects.toThrow(/not XA/);
  expect(warnings).toEqual([expect.stringContaining('daemon')]);
});

it('lets in a client that names no user as the anonymous one', async () => {
  const authorization = { entries: [{ destinations: 'open', write: 'anonymous', admin: 'anonymous' }] };
  const peer = await (await start({ authentication: { anonymous: {} }, authorization })).logIn();
  await peer.send('open', 'x');
  await expect(peer.send('shut', 'x')).rejects.toThrow(/User anonymous is not authorized/);
});

it("stamps a message with its sender's name, whatever it claims, where told to", async () => {
  const peer = await (await start({ populateJMSXUserID: true })).logIn({ userName: 'shop' });
  await peer.consume('q');
  await peer.send('q', 'x', { userId: 'admin' });
  expect((await peer.next()).message.userId).toBe('shop');
});

it('names individual dead-letter queues as told, and keeps no expired message where told not to', async () => {
  const affixes = { queuePrefix: 'q<', queueSuffix: '>q', topicPrefix: 't<', topicSuffix: '>t' };
  const deadLetter = { strategy: 'individual', processExpired: false, ...affixes };
  const { logIn, statsOf } = await start({ policies: [{ destinations: 'a,topic://a', deadLetter }] });
  const peer = await logIn();
  for (const [kind, subscriptionName] of [
    ['queue', null],
    ['topic', 's'],
  ]) {
    await peer.consume({ kind, name: 'a' }, { subscriptionName });
    for (const type of ['poison', 'expired']) {
      await peer.send({ kind, name: 'a' }, type);
      await peer.ack(type, await peer.take(1));
    }
  }
  expect([statsOf('q<a>q').depth, statsOf('t<a>t').depth]).toEqual([1, 1]);
});
