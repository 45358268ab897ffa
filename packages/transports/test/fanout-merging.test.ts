import * as wire from '@steadywire/openwire';
import fc from 'fast-check';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { CommandRouter } from '../src/fanout/command-router.ts';
import { Deduplicator } from '../src/fanout/deduplicator.ts';
import { Identity } from '../src/identity.ts';

const { AckType, PullTimeout } = wire;
const producerId = wire.ProducerId.create({ connectionId: 'ID:steadywire-p', sessionId: 1, value: 1 });
const range = (count) => Array.from({ length: count }, (_, index) => index);
const sequenceOf = (id) => id.producerSequenceId;
const settle = async () => {
  for (const _ of range(5)) await null;
};

/** A broker with one consumer, which checks each acknowledgement against what it has dispatched. */
function fakeBroker(name, stored, router) {
  const broker = {
    name,
    stored,
    dispatched: [],
    deadLetters: [],
    removals: [],
    pull: undefined,
    isUp: true,
    hasLink: () => broker.isUp,
    cancel() {},
    send(command, onResponse) {
      if (command.kind === 'ConsumerInfo') broker.info = command;
      if (command.kind === 'MessagePull') broker.pull = command.timeout;
      if (command.kind === 'RemoveInfo') {
        broker.removals.push(command.lastDeliveredSequenceId);
        broker.dispatched = [];
      }
      if (command.kind === 'MessageAck' && command.ackType !== AckType.delivered) {
        const { firstMessageId, lastMessageId, messageCount } = command;
        const covered = broker.dispatched.splice(broker.dispatched.indexOf(sequenceOf(firstMessageId)), messageCount);
        expect([covered[0], covered.at(-1)]).toEqual([firstMessageId, lastMessageId].map(sequenceOf));
        expect(lastMessageId.brokerSequenceId).toBe(1000 + covered.at(-1));
        broker.stored = broker.stored.filter((sequence) => !covered.includes(sequence));
        if (command.ackType === AckType.poison) broker.deadLetters.push(...covered);
      }
      onResponse?.(undefined);
    },
    emit(sequence, { id = {}, brokerInTime = 1 } = {}) {
      const { consumerId, destination } = broker.info;
      const fields = { producerId, producerSequenceId: sequence, brokerSequenceId: 1000 + sequence, ...id };
      const headers = { producerId, destination, brokerInTime, messageId: wire.MessageId.create(fields) };
      const message = sequence === undefined ? null : wire.Message.create('none', headers);
      if (message) broker.dispatched.push(sequence);
      broker.pull = undefined;
      router.receive(wire.MessageDispatch.create({ consumerId, destination, message }));
    },
    step() {
      const next = broker.stored.find((sequence) => !broker.dispatched.includes(sequence));
      const hasRoom = broker.pull !== undefined || broker.dispatched.length < broker.info.prefetchSize;
      if (hasRoom && (next !== undefined || broker.pull === PullTimeout.immediate)) broker.emit(next);
    },
    cut() {
      broker.dispatched = [];
      broker.pull = undefined;
      router.reset(broker);
    },
  };
  return broker;
}

async function merge(contents, options = {}) {
  const identity = new Identity();
  const [received, warnings] = [[], []];
  const router = new CommandRouter(false, {
    newConsumerId: () => identity.newConsumerId(),
    emit: ({ message }) => received.push(message?.messageId),
    warn: (warning) => warnings.push(warning.message),
  });
  const brokers = contents.map((stored, index) => fakeBroker(`broker${index}`, stored, router));
  const consumerId = identity.newConsumerId();
  const destination = { kind: options.subscriptionName ? 'topic' : 'queue', name: 'd' };
  const send = (command) => {
    router.send(command, () => {});
    return settle();
  };
  router.update(brokers, brokers[0]);
  await send(wire.ConsumerInfo.create({ consumerId, destination, prefetchSize: 10, ...options }));
  return {
    brokers,
    received,
    warnings,
    seen: () => received.map((id) => id && sequenceOf(id)),
    pull: (timeout = PullTimeout.forever) => send(wire.MessagePull.create({ consumerId, destination, timeout })),
    close: (last) => send(wire.RemoveInfo.create({ objectId: consumerId, lastDeliveredSequenceId: last })),
    ack(ids, ackType = AckType.standard) {
      const ends = { firstMessageId: ids[0], lastMessageId: ids.at(-1), messageCount: ids.length };
      return send(wire.MessageAck.create({ consumerId, destination, ackType, ...ends }));
    },
    async stepAll() {
      for (const broker of brokers) broker.step();
      await settle();
    },
  };
}

afterEach(() => vi.useRealTimers());

describe('merging the consumers of a fanout', () => {
  it('delivers each message once and in order, and settles every copy only after the client has', async () => {
    const COUNT = 12;
    const action = fc.tuple(
      fc.constantFrom('step', 'step', 'step', 'step', 'cut', 'ack', 'poison'),
      fc.nat(2),
      fc.nat(3),
    );
    const run = async (prefetchSize, isDurable, actions) => {
      const contents = range(3).map(() => range(COUNT));
      const merged = await merge(contents, { prefetchSize, subscriptionName: isDurable ? 's' : null });
      const { brokers, received } = merged;
      const [settled, poisoned] = [new Set(), []];
      const open = () => received.filter((id) => !settled.has(sequenceOf(id)));
      const acknowledge = async (ids, ackType) => {
        for (const id of ids) settled.add(sequenceOf(id));
        if (ackType === AckType.poison) poisoned.push(...ids.map(sequenceOf));
        if (ids.length > 0) await merged.ack(ids, ackType);
      };
      for (const [name, index, count] of actions) {
        if (prefetchSize === 0) await merged.pull();
        if (name === 'ack') await acknowledge(open().slice(index, index + count));
        else if (name === 'poison') await acknowledge(open().slice(index, index + 1), AckType.poison);
        else for (const _ of range(count)) brokers[index][name]();
        await settle();
        if (prefetchSize > 0) expect(open().length).toBeLessThanOrEqual(prefetchSize);
        for (const { stored } of brokers) {
          const gone = range(COUNT).filter((sequence) => !stored.includes(sequence));
          expect(gone.filter((sequence) => !settled.has(sequence))).toEqual([]);
          if (isDurable) expect(gone).toEqual(range(gone.length));
        }
      }
      for (const _ of range(2 * COUNT)) {
        if (prefetchSize === 0) await merged.pull();
        await merged.stepAll();
        await acknowledge(open());
      }
      expect(merged.seen()).toEqual(range(COUNT));
      expect(brokers.flatMap(({ stored }) => stored)).toEqual([]);
      expect(brokers.flatMap(({ deadLetters }) => deadLetters).sort()).toEqual(poisoned.sort());
    };
    const actions = fc.array(action, { maxLength: 50, size: 'max' });
    await fc.assert(fc.asyncProperty(fc.nat(5), fc.boolean(), actions, run), { seed: 1, numRuns: 200 });
  });

  it('knows a resend by the text of its id', async () => {
    const { brokers, seen } = await merge([[], []]);
    brokers[0].emit(7);
    brokers[1].emit(7, { id: { producerId: { ...producerId, value: 2 }, textView: 'ID:steadywire-p:1:1:7' } });
    await settle();
    expect(seen()).toEqual([7]);
  });

  it("delivers the broker's own retry of a rejected message", async () => {
    const { brokers, seen, received, ack } = await merge([[], []]);
    brokers[0].emit(7);
    await settle();
    await ack(received, AckType.poison);
    brokers[1].emit(7, { brokerInTime: 2 });
    await settle();
    expect(seen()).toEqual([7]);
    brokers[0].emit(7, { brokerInTime: 3 });
    await settle();
    expect(seen()).toEqual([7, 7]);
  });

  it('gives back what a pull brought beyond one message, and asks that broker first next time', async () => {
    vi.useFakeTimers();
    const { brokers, seen, pull, stepAll } = await merge([[0, 1], [2]], { prefetchSize: 0 });
    await pull();
    await stepAll();
    await vi.runAllTimersAsync();
    expect(brokers.map(({ dispatched }) => dispatched)).toEqual([[0], []]);
    expect(brokers[1].removals).toEqual([wire.LastDelivered.none]);
    await pull();
    await stepAll();
    expect(seen()).toEqual([0, 2]);
  });

  it('says that a poll found nothing only when every broker has', async () => {
    const { brokers, seen, pull, stepAll } = await merge([[], []], { prefetchSize: 0 });
    await pull(PullTimeout.immediate);
    brokers[0].step();
    await settle();
    expect(seen()).toEqual([]);
    await stepAll();
    expect(seen()).toEqual([undefined]);
  });

  it('warns of a browse that ends without a member', async () => {
    const { brokers, seen, warnings } = await merge([[], []], { browser: true });
    brokers[0].emit(undefined);
    await settle();
    expect(seen()).toEqual([]);
    brokers[1].isUp = false;
    brokers[1].cut();
    await settle();
    expect([seen(), warnings]).toEqual([[undefined], [expect.stringMatching(/incomplete: broker1/)]]);
  });

  it('tells each broker, in its own numbers, how far the application got', async () => {
    const { brokers, received, stepAll, close } = await merge([[0, 2], [1, 3], []]);
    await stepAll();
    await stepAll();
    await close(received[2].brokerSequenceId);
    expect(brokers.map(({ removals }) => removals)).toEqual([[1002], [1001], [wire.LastDelivered.none]]);
  });
});

describe('two dispatches with one id', () => {
  const [topic, queue] = ['topic', 'queue'].map((kind) => (name) => ({ kind, name }));
  const COPIED = { destination: queue('q'), originalDestination: topic('t') };
  const DEAD = { ...COPIED, marshalledProperties: wire.encodeMap([['dlqDeliveryFailureCause', 'why']]) };

  it.each([
    ["two brokers' copies from a virtual topic", COPIED, ['q', 'q'], 1],
    ["two subscriptions' dead letters", DEAD, ['q', 'q'], 2],
    ["two queues' copies that name only their topic", { destination: topic('t') }, ['a', 'b'], 2],
  ])('that are %s', (_, headers, sources, distinct) => {
    const [deduplicator, receiver] = [new Deduplicator(), { scope: 's', waiting: new Set(), wake() {} }];
    const messageId = wire.MessageId.create({ producerId, producerSequenceId: 1 });
    for (const [brokerInTime, source] of sources.entries()) {
      const message = wire.Message.create('none', { ...headers, messageId, brokerInTime });
      deduplicator.add(
        receiver,
        'member',
        wire.MessageDispatch.create({ destination: queue(source), message }),
        message,
      );
    }
    expect(receiver.waiting.size).toBe(distinct);
  });
});
