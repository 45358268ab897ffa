// A kill costs a JVM start, so the clients of one test meet the same kill together.
import { randomUUID } from 'node:crypto';
import { expect, it } from 'vitest';
import { open } from '../client/helpers.ts';
import {
  browse,
  collect,
  describeWithActiveMq,
  eventually,
  numbers,
  owned,
  sharedActiveMq,
  startActiveMq,
  subscribe,
  uniqueName,
  until,
} from '../support/vitest.ts';
import {
  drainDurable,
  exchangeOf,
  FILLER,
  FULL_QUEUES,
  isCommit,
  isMessage,
  isResponse,
  loseNextConfirmation,
  MODES,
  NO_ADVISORIES,
  openObserver,
  openSender,
  publishes,
  sendIsWaitingAt,
  trimmed,
  WAYS,
} from './helpers.ts';

/** For each kind of destination that copies, its name and its two queues. The broker fills the roomy one first. */
const copiers = (name) => ({
  compositeQueue: { to: `${name}.queue`, roomy: `${name}.q`, full: `full.${name}.q` },
  compositeTopic: { to: `topic://${name}.topic`, roomy: `${name}.t`, full: `full.${name}.t` },
  'a list of queues': { to: `${name}.l,full.${name}.l`, roomy: `${name}.l`, full: `full.${name}.l` },
});

const COPIES = WAYS.flatMap((way, index) =>
  Object.entries(copiers(`copy${index}`)).map(([kind, names]) => ({ way, kind, ...names })),
);

const FORWARDING = COPIES.filter(({ kind }) => kind.startsWith('composite')).map(
  ({ kind, to, roomy, full }) => `<${kind} name="${to.replace('topic://', '')}">
    <forwardTo><queue physicalName="${roomy}"/><queue physicalName="${full}"/></forwardTo>
  </${kind}>`,
);

describeWithActiveMq('a broker that is killed', () => {
  const broker = sharedActiveMq({
    policies: FULL_QUEUES,
    brokerAttributes: NO_ADVISORIES,
    xml: `<destinationInterceptors><virtualDestinationInterceptor>
      <virtualDestinations>${FORWARDING.join('')}</virtualDestinations>
    </virtualDestinationInterceptor></destinationInterceptors>`,
  });

  // The first copy raises the producer's stored sequence, so ActiveMQ drops a resend from that producer, and confirms it.
  it('while it copies a send to several queues has it in all of them afterwards, under one id', async () => {
    const observer = await openObserver(broker);
    const sends = [];
    for (const { way, to, full } of COPIES) {
      await observer.send(full, FILLER);
      sends.push(way.send(await open(broker, '', { groupCommit: way.groupCommit }), to, ['order']));
      await sendIsWaitingAt(broker, full);
    }
    await broker.restart();

    const idsIn = (queue) =>
      collect(observer, queue, {}, (message) => (trimmed(message) === 'order' ? message.id : []));
    const received = [];
    for (const { roomy, full } of COPIES) received.push([await idsIn(roomy), await idsIn(full)]);
    const ids = (await Promise.all(sends)).map(([{ id }]) => id);
    const byCopy = (read) =>
      Object.fromEntries(COPIES.map(({ way, kind }, index) => [`${kind}, ${way.name}`, read(index)]));
    await eventually(() => byCopy((index) => received[index].map((found) => [...new Set(found.flat())]))).toEqual(
      byCopy((index) => [[ids[index]], [ids[index]]]),
    );
  });

  // A subscription's cursor that finds a duplicate acknowledges its id, which deletes the first copy from the store too.
  it('still has what was sent twice to a durable subscription, because its confirmation was lost', async () => {
    const runs = [];
    for (const mode of MODES) {
      for (const prefix of ['plain', 'VirtualTopic']) {
        const [sender, topic] = [await openSender(broker, mode), `topic://${uniqueName(prefix)}`];
        const subscriber = await open(broker, '', { clientId: uniqueName(), groupCommit: false });
        await drainDurable(subscriber, topic);
        loseNextConfirmation(sender);
        await mode.send(sender.mq, topic, numbers(5));
        expect(sender.mq.status.counters.interruptions).toBe(1);
        runs.push({ name: `${prefix}, ${mode.name}`, subscriber, topic });
      }
    }
    await broker.restart();

    for (const { name, subscriber, topic } of runs)
      expect(await drainDurable(subscriber, topic), name).toEqual(numbers(5));
  });

  // After a restart, ActiveMQ knows a consumed message only by its producer's stored sequence, and keeps 64 of those.
  it.each(MODES)('with unconfirmed sends to 100 queues doubles no more than it must, with $name', async (mode) => {
    const [QUEUES, REMEMBERED] = [100, 64];
    const [{ mq, onFrame }, observer, prefix] = [
      await openSender(broker, mode),
      await openObserver(broker),
      uniqueName('many'),
    ];
    const withheld = new Set();
    let [written, published, lostConfirmations] = [0, 0, 0];
    onFrame((frame) => {
      if (isMessage(frame)) written++;
      if (publishes(frame)) {
        withheld.add(exchangeOf(frame));
        published = isCommit(frame) ? written : published + 1;
      }
      if (!isResponse(frame) || !withheld.has(exchangeOf(frame))) return 'forward';
      lostConfirmations++;
      return 'drop';
    });
    const sent = Promise.all(numbers(QUEUES).map((number) => mq.send(`${prefix}.${number}`, number)));
    await until(() => lostConfirmations > 0 && lostConfirmations === withheld.size);

    // Only now, because ActiveMQ never stores a message that is consumed at once.
    // In transactions, so that the acknowledgements are on disk before the kill.
    const before = await subscribe(observer, `${prefix}.>`, { ack: 'transacted' }, (message) => message.id);
    await eventually(() => before.bodies.length).toBe(published);
    await before.close();
    await broker.kill();
    onFrame(undefined);
    await broker.start();

    const ids = (await sent).map(({ id }) => id);
    const after = await Promise.all(
      numbers(QUEUES).map((number) => browse(observer, `${prefix}.${number}`, (message) => message.id)),
    );
    const delivered = [...before.bodies, ...after.flat()];
    expect(new Set(delivered)).toEqual(new Set(ids));
    expect(delivered.length - QUEUES).toBeLessThanOrEqual(QUEUES - REMEMBERED);
  });
});

// Were the sends pipelined, the expired one would overtake those that wait for memory, and the broker would then take
// their resends for duplicates.
describeWithActiveMq('ActiveMQ Classic that could pass for another product', () => {
  it.each([
    ['a UUID as its id', { brokerAttributes: { brokerId: randomUUID() } }],
    ['another provider name', { connectorQuery: 'wireFormat.providerName=Another' }],
  ])('loses no send that waited for memory when it is killed, with %s', async (_, disguise) => {
    const broker = await owned(startActiveMq({ policies: FULL_QUEUES, brokerAttributes: NO_ADVISORIES, ...disguise }));
    const observer = await openObserver(broker);
    const runs = [];
    for (const mode of MODES) {
      const [mq, queue] = [await open(broker, '', { groupCommit: mode.groupCommit }), uniqueName('full')];
      await observer.send(queue, FILLER);
      const sends = [mq.send(queue, 'order'), mq.send(queue, 'expired', { ttl: 1 })];
      // The frames are written at the end of the tick, so the message has expired by then.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
      await sendIsWaitingAt(broker, queue);
      // The broker deals with a connection's commands in order.
      await mq.send(uniqueName('other'), 'other');
      runs.push({ name: mode.name, queue, sends });
    }
    await broker.restart();

    const received = {};
    for (const { name, queue } of runs) received[name] = await collect(observer, queue, {}, trimmed);
    await Promise.all(runs.flatMap(({ sends }) => sends));
    await eventually(() => received).toEqual(Object.fromEntries(MODES.map(({ name }) => [name, ['filler', 'order']])));
  });
});
