import { formatDestination, formatId, TransactionOperation } from '@steadywire/openwire';
import { describe, expect, it } from 'vitest';
import { ClassicDialect } from '../src/direct/classic-dialect.ts';
import { Producers } from '../src/direct/producers.ts';
import { Resender } from '../src/direct/resender.ts';
import { Identity } from '../src/index.ts';
import { ATTEMPT, DELAYED, message, numberOf, pending, useFakeClock } from './fixtures.ts';
import { connected, quiet } from './scripted-peer.ts';

const to = (kind, name) => ({ destination: { kind, name } });
const [QUEUE, TOPIC, COMPOSITE] = [to('queue', 'work'), to('topic', 'news'), to('queue', 'a,b')];
/** The broker's configuration forwards it to queue://real. */
const VIRTUAL = to('queue', 'virtual');

/** Over a peer that refuses a message from an unknown producer as ActiveMQ does. */
async function setUp({ hasScheduler = false } = {}) {
  const { transport, peer } = await connected();
  Object.defineProperty(transport, 'broker', { value: { id: 'ID:a' } });
  peer.script = ({ kind, producerId, destination, marshalledProperties }) => {
    if (kind !== 'Message' || (hasScheduler && marshalledProperties)) return undefined;
    if (peer.all('ProducerInfo').some((info) => formatId(info.producerId) === formatId(producerId))) return undefined;
    const name = formatDestination(destination).replace('virtual', 'real');
    return { className: 'JMSException', message: `Cannot send message to ${name} with invalid (null) producer state` };
  };
  return { peer, dialect: new ClassicDialect(transport, new Producers(transport)) };
}

useFakeClock();

describe('ClassicDialect', () => {
  const [RESTARTED, FAILED, ATOMIC] = [{ brokerId: 'ID:old' }, { hasBrokerFailed: true }, { isAtomic: true }];

  it.each([
    // What, the message, the lost attempt, checksSequence, hasNewId.
    ['a queue', QUEUE, {}, true, false],
    ['a queue after a restart', QUEUE, RESTARTED, true, false],
    ['a queue after a failure of the store', QUEUE, FAILED, false, true],
    ['a queue after a failure of the store and a restart', QUEUE, { ...FAILED, ...RESTARTED }, true, true],
    ['a queue, not persistent', { ...QUEUE, persistent: false }, {}, false, true],
    ['a queue, scheduled', { ...QUEUE, ...DELAYED }, RESTARTED, false, false],
    ['a temporary queue', to('temp-queue', 't'), {}, false, true],
    ['a topic, not persistent', { ...TOPIC, persistent: false }, {}, false, true],
    ['a topic', TOPIC, {}, false, true],
    ['a topic after a restart, from a batch', TOPIC, { ...RESTARTED, ...ATOMIC }, true, true],
    ['a composite', COMPOSITE, {}, false, true],
    ['a virtual queue', VIRTUAL, {}, false, true],
  ])('plans a resend to %s', async (_, fields, lost, checksSequence, hasNewId) => {
    const { peer, dialect } = await setUp();
    const resend = message(1, { persistent: true, bytes: 10, ...fields });
    const plan = await dialect.planResend(resend, { ...ATTEMPT, ...lost });
    expect(plan).toEqual({ checksSequence, hasNewId });

    await quiet();
    const rollbacks = peer.all('TransactionInfo').filter(({ type }) => type === TransactionOperation.rollback);
    expect(peer.all('Message')).toMatchObject(rollbacks.map(({ transactionId }) => ({ transactionId, content: null })));
  });

  it('pipelines only what is not stored', async () => {
    const { dialect } = await setUp();
    const messages = [{ persistent: true }, { persistent: false }, { persistent: true, ...to('temp-queue', 't') }];
    expect(messages.map((fields) => dialect.mayPipeline(message(1, fields)))).toEqual([false, true, true]);
  });

  it.each([
    [true, undefined, 2],
    [false, 'UNSUPPORTED', 1],
  ])('asks once whether the broker has a scheduler (%s)', async (hasScheduler, code, probes) => {
    const { peer, dialect } = await setUp({ hasScheduler });
    const check = () => dialect.checkSupport(message(1, DELAYED))?.catch((error) => error.code);
    expect(dialect.checkSupport(message(1))).toBeUndefined();
    expect([await check(), await check(), peer.all('Message').length]).toEqual([code, code, probes]);
  });
});

describe('Resender', () => {
  it('marks a resend that keeps its id', () => {
    const send = pending(1);
    const { messageId } = send.message;
    new Resender(new Identity()).prepare(send, { checksSequence: false, hasNewId: false });
    expect(send.message.messageId).toEqual({ ...messageId, textView: formatId(messageId) });
  });

  it('gives a new id that reads as the old one, and checks against the old producer', () => {
    const [resender, sends] = [new Resender(new Identity()), [pending(1), pending(2)]];
    const { messageId } = sends[0].message;
    for (const send of sends)
      expect(resender.prepare(send, { checksSequence: true, hasNewId: true })).toBe(messageId.producerId);
    const [first, second] = sends.map((send) => send.message);
    expect([formatId(first.messageId), numberOf(first)]).toEqual([formatId(messageId), 1]);
    expect(first.messageId.producerId).not.toEqual(messageId.producerId);
    expect(second.messageId.producerId).toBe(first.messageId.producerId);
  });
});
