// What a client relies on when it sends: duplicate detection by message id, named producers and the scheduler.
import { DestinationInfo, encodeMap, java, MessageId, RemoveInfo } from '@steadywire/openwire';
import { propertiesOf } from '@steadywire/selector';
import { connect } from 'steadywire';
import { describe, expect, it } from 'vitest';
import { eventually, owned, uniqueName } from '../support/vitest.ts';
import { queueNamed, textOf, WirePeer } from '../support/wire-peer.ts';
import { CLASSIC } from './traits.ts';

const HOUR = 3_600_000;
const MANAGEMENT = { kind: 'topic', name: 'ActiveMQ.Scheduler.Management' };

const withProperties = (properties) => ({ marshalledProperties: encodeMap(Object.entries(properties)) });
const delayedBy = (milliseconds) => withProperties({ AMQ_SCHEDULED_DELAY: java.long(BigInt(milliseconds)) });
const jobIdOf = ({ message }) => propertiesOf(message).get('scheduledJobId');

async function addTemporaryQueue(peer) {
  const destination = { kind: 'temp-queue', name: `${peer.id}:1` };
  await peer.request(DestinationInfo.create({ connectionId: { kind: 'ConnectionId', value: peer.id }, destination }));
  return destination;
}

export function producerCases(broker, traits = CLASSIC) {
  const logIn = (info) => owned(WirePeer.logIn(broker.uri, { ...traits.login(), ...info }));

  describe('a resend under a fresh producer, with the old message id', () => {
    const LOGINS = {
      'the same connection id, as a reconnect': ({ id }) => ({ id, failoverReconnect: true }),
      'the same connection id, not as a reconnect': ({ id }) => ({ id }),
      'a new connection id': () => ({}),
    };

    /** Sends 1, 2 and 4, of which 1 is consumed. 3 never arrives. */
    async function sendWithGap() {
      const [peer, queue] = [await logIn(), uniqueName('resent')];
      for (const sequence of [1, 2, 4]) await peer.send(queue, `${sequence}`, { sequence });
      await peer.consume(queue, { prefetchSize: 1 });
      await peer.ack('standard', await peer.take(1));
      await (traits.browsesInFlight ? peer[Symbol.asyncDispose]() : peer.leave());
      return { peer, queue };
    }

    async function resend(again, peer, queue, sequences) {
      const producerId = await again.addProducer();
      for (const sequence of sequences) {
        const messageId = MessageId.create({ producerId: peer.producerId, producerSequenceId: sequence });
        await again.send(queue, `${sequence}`, { producerId, messageId });
      }
    }

    it.each(Object.keys(LOGINS))('is stored only by a queue that never had that id: %s', async (login) => {
      const { peer, queue } = await sendWithGap();
      const again = await logIn(LOGINS[login](peer));
      await resend(again, peer, queue, [1, 2, 3, 4]);
      await resend(again, peer, `${queue}.other`, [2]);
      expect([await again.browse(queue), await again.browse(`${queue}.other`)]).toEqual([['2', '4', '3'], ['2']]);
    });

    it('is still dropped after a restart, if the queue had that id when it started', async () => {
      const staged = [];
      for (const login of Object.values(LOGINS)) {
        for (const consumed of [0, 1]) staged.push({ login, consumed, ...(await sendWithGap()) });
      }
      await broker.restart();
      const found = [];
      for (const { login, consumed, peer, queue } of staged) {
        if (consumed) {
          await using reader = await WirePeer.logIn(broker.uri);
          await reader.consume(queue);
          await reader.ack('standard', await reader.take(1));
          if (!traits.browsesInFlight) await reader.leave();
        }
        const again = await logIn(login(peer));
        await resend(again, peer, queue, [2, 3, 4]);
        found.push(await again.browse(queue));
      }
      expect(found).toEqual(staged.map(({ consumed }) => ['2', '4', '3'].slice(consumed)));
    });
  });

  describe('a producer that names a destination', () => {
    it('creates it, and each member of a composite', async () => {
      const [peer, name] = [await logIn(), uniqueName('named')];
      await peer.consume({ kind: 'topic', name: 'ActiveMQ.Advisory.Queue' }, { prefetchSize: 30_000 });
      await peer.addProducer(queueNamed(`${name}.a`));
      await peer.addProducer(queueNamed(`${name}.b,${name}.c`));
      const announced = () => peer.inbox.map(({ message }) => message?.dataStructure.destination.name);
      await eventually(announced).toEqual(expect.arrayContaining([`${name}.a`, `${name}.b`, `${name}.c`]));
    });

    it('sends to it', async () => {
      const [peer, queue] = [await logIn(), uniqueName('named')];
      const producerId = await peer.addProducer(queueNamed(queue));
      for (const text of '12') await peer.send(queue, text, { producerId });
      expect(await peer.browse(queue)).toEqual(['1', '2']);
    });

    it('is refused if that is a temporary destination that does not exist', async () => {
      const peer = await logIn();
      const missing = { kind: 'temp-queue', name: 'ID:nobody:1' };
      await expect(peer.addProducer(missing)).rejects.toThrow(/DestinationDoesNotExist/);
      await (await logIn()).addProducer(await addTemporaryQueue(peer));
    });
  });

  describe('a send by a producer that has no ProducerInfo', () => {
    const refusalBy = (queue) => `javax.jms.JMSException: Cannot send message to queue://${queue} with `;

    /** Gives the refusal, if any, of a send in a transaction that is rolled back. */
    async function probe(peer, destination, fields) {
      const { transactionId, rollback } = await peer.begin();
      const sent = peer.send(destination, '', { producerId: peer.newProducerId(), transactionId, ...fields });
      const refusal = await sent.catch(({ message }) => message.replace('jakarta', 'javax'));
      await rollback();
      return refusal;
    }

    it('is refused by the first real destination, which stores nothing', async () => {
      const [peer, queue] = [await logIn(), uniqueName('probed')];
      expect(await probe(peer, queue)).toContain(refusalBy(queue));
      // ActiveMQ takes a composite's names in the order of their hashes.
      expect(await probe(peer, `${queue}.a,${queue}.b`)).toMatch(new RegExp(refusalBy(`${queue}.[ab]`)));
      const virtualTopic = { kind: 'topic', name: 'VirtualTopic.declared' };
      expect(await probe(peer, virtualTopic)).toContain(refusalBy('Consumer.declared.VirtualTopic.declared'));
      expect(await probe(peer, { kind: 'topic', name: queue })).toMatch(/NullPointer|Cannot send message to /);
      await expect(peer.send(queue, 'x', { producerId: peer.newProducerId() })).rejects.toThrow(/Cannot send message/);
      expect(await peer.browse(queue)).toEqual([]);
    });

    it('is taken by the scheduler', async () => {
      expect(await probe(await logIn(), uniqueName('probed'), delayedBy(HOUR))).toBeUndefined();
    });

    it('is refused too once its producer has been removed', async () => {
      const [peer, queue] = [await logIn(), uniqueName('removed')];
      const producerId = await peer.addProducer();
      await peer.send(queue, '1', { producerId });
      await peer.request(RemoveInfo.create({ objectId: producerId }));
      await expect(peer.send(queue, '2', { producerId })).rejects.toThrow(/Cannot send message/);
    });
  });

  it('ignores a second ProducerInfo with a known id, but takes one that follows a refusal', async () => {
    const [peer, queue] = [await logIn(), uniqueName('twice')];
    const missing = { kind: 'temp-queue', name: 'ID:nobody:1' };
    const producerId = peer.newProducerId();
    await expect(peer.addProducer(missing, producerId)).rejects.toThrow(/DestinationDoesNotExist/);
    await peer.addProducer(null, producerId);
    await peer.addProducer(missing, producerId);
    await peer.send(queue, 'x', { producerId });
    expect(await peer.browse(queue)).toEqual(['x']);
  });

  describe('the scheduler', () => {
    it.each([true, false])('holds a delayed message for a temporary queue (persistent: %s)', async (persistent) => {
      const peer = await logIn();
      const queue = await addTemporaryQueue(peer);
      await peer.consume(queue);
      await peer.send(queue, 'never', { persistent, ...delayedBy(HOUR) });
      await peer.send(queue, 'now', { persistent });
      const sentAt = Date.now();
      await peer.send(queue, 'soon', { persistent, sequence: 77, ...delayedBy(100) });
      const [now, soon] = await peer.take(2);
      expect([now, soon].map(textOf)).toEqual(['now', 'soon']);
      expect(jobIdOf(now)).toBeUndefined();
      expect([...propertiesOf(soon.message).keys()]).toEqual(['scheduledJobId']);
      expect(jobIdOf(soon)).toMatch(`${peer.id}:1:1:`);
      expect(soon.message.messageId).toMatchObject({ producerId: peer.producerId, producerSequenceId: 77 });
      expect(soon.message.brokerInTime).toBeGreaterThanOrEqual(sentAt + 100);
    });

    it('confirms a delayed message for a temporary queue that does not exist', async () => {
      const peer = await logIn();
      const missing = { kind: 'temp-queue', name: 'ID:nobody:1' };
      await expect(peer.send(missing, 'later', delayedBy(HOUR))).resolves.toBeUndefined();
    });

    it('still serves a client whose first schedule it has refused', async () => {
      const [mq, queue] = [await owned(connect(broker.uri)), uniqueName('refused')];
      const properties = { AMQ_SCHEDULED_DELAY: 1, AMQ_SCHEDULED_REPEAT: 1_000_000 };
      await expect(mq.send(queue, 'too often', { properties })).rejects.toThrow(/repeat/i);
      await mq.send(queue, 'soon', { delay: 1 });
      expect((await mq.receive(queue)).text()).toBe('soon');
    });

    it('does not delay a message that has a scheduledJobId', async () => {
      const [peer, queue] = [await logIn(), uniqueName('released')];
      await peer.send(queue, 'again', withProperties({ AMQ_SCHEDULED_DELAY: HOUR, scheduledJobId: 'earlier' }));
      expect(await peer.browse(queue)).toEqual(['again']);
    });

    it('gives each repeat of a job the same scheduledJobId', async () => {
      const [peer, queue] = [await logIn(), uniqueName('repeated')];
      await peer.consume(queue);
      await peer.send(queue, 'tick', withProperties({ AMQ_SCHEDULED_PERIOD: 50, AMQ_SCHEDULED_REPEAT: 1 }));
      const [first, second] = (await peer.take(2)).map(jobIdOf);
      expect([typeof first, second]).toEqual(['string', first]);
    });

    it('takes what is sent to its management topic, so that no subscriber gets it', async () => {
      const [peer, marker] = [await logIn(), { kind: 'topic', name: uniqueName('marker') }];
      await peer.consume({ kind: 'topic', name: `${MANAGEMENT.name},${marker.name}` });
      await peer.send(MANAGEMENT, 'no action');
      await peer.send(MANAGEMENT, 'unknown action', withProperties({ AMQ_SCHEDULER_ACTION: 'NONE' }));
      await peer.send(marker, 'end');
      expect(textOf(await peer.next())).toBe('end');
    });

    it('lists and removes its jobs when its management topic is asked to', async () => {
      const [peer, queue] = [await logIn(), uniqueName('jobs')];
      const replyTo = await addTemporaryQueue(peer);
      await peer.consume(replyTo);
      const manage = (action, properties) =>
        peer.send(MANAGEMENT, '', { replyTo, ...withProperties({ AMQ_SCHEDULER_ACTION: action, ...properties }) });
      const hours = (from, to) => ({
        ACTION_START_TIME: `${Date.now() + from * HOUR}`,
        ACTION_END_TIME: `${Date.now() + to * HOUR}`,
      });
      const jobs = async (range) => {
        await manage('BROWSE', range);
        await peer.send(replyTo, 'end', { persistent: false });
        const listed = [];
        for (let job = await peer.next(); textOf(job) !== 'end'; job = await peer.next()) listed.push(job);
        return listed.filter(({ message }) => message.originalDestination.name === queue);
      };
      for (const hour of [10, 20, 30, 40]) await peer.send(queue, `${hour}`, delayedBy(hour * HOUR));
      const all = await jobs();
      expect(all.map(textOf)).toEqual(['10', '20', '30', '40']);
      expect(all[0].message).toMatchObject({ persistent: false, type: 'Advisory' });
      expect((await jobs(hours(15, 35))).map(textOf)).toEqual(['20', '30']);
      await manage('REMOVE', { scheduledJobId: jobIdOf(all[1]) });
      await manage('REMOVEALL', hours(25, 35));
      expect((await jobs()).map(textOf)).toEqual(['10', '40']);
      await manage('REMOVEALL');
      expect(await jobs()).toEqual([]);
    });
  });

  it('stamps each dispatch with when the message came in and when it went out', async () => {
    const [peer, queue] = [await logIn(), `own-dlq.${uniqueName('stamped')}`];
    const tick = async () => {
      const now = Date.now();
      await eventually(Date.now).toBeGreaterThan(now);
      return Date.now();
    };
    const expectInOrder = (...times) => expect(times).toEqual(times.toSorted((a, b) => a - b));
    const sentAt = Date.now();
    await peer.send(queue, 'x', { brokerInTime: 1, brokerOutTime: 1 });
    const consumedAt = await tick();
    await peer.consume(queue);
    const first = await peer.next();
    expectInOrder(sentAt, first.message.brokerInTime, consumedAt - 1, first.message.brokerOutTime, Date.now());

    const rejectedAt = await tick();
    await peer.ack('poison', [first]);
    for (const from of [`DLQ.${queue}`, { kind: 'topic', name: `ActiveMQ.Advisory.Consumer.Queue.${queue}` }]) {
      await peer.consume(from);
      const { message } = await peer.next();
      expectInOrder(rejectedAt, message.brokerInTime, message.brokerOutTime, Date.now());
    }
  });
}
