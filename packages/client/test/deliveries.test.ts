import * as wire from '@steadywire/openwire';
import { clientOptions, parseUri } from '@steadywire/uri';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { Deliveries } from '../src/consuming/deliveries.ts';
import { Delivery } from '../src/consuming/delivery.ts';
import { openDeliveryOf } from '../src/consuming/message.ts';
import { MessageAudit } from '../src/consuming/message-audit.ts';
import { redeliveryPolicy } from '../src/consuming/redelivery.ts';

const ACK_NAMES = Object.fromEntries(Object.entries(wire.AckType).map(([name, type]) => [type, name]));
const producerId = wire.ProducerId.create({ connectionId: 'ID:steadywire-p', sessionId: 1, value: 1 });
const [T1, T2] = [1, 2].map((value) => wire.LocalTransactionId.create({ value }));

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A client with no transport. `acks()` ends the turn, and gives the acknowledgements sent since it was last called. */
function client() {
  const [sent, consumers] = [[], []];
  const counters = { received: 0, acknowledged: 0, deadLettered: 0, expired: 0, suppressed: 0 };
  const options = clientOptions(parseUri('tcp://127.0.0.1:1'));
  const connection = { options, counters, send: (ack) => sent.push(ack), reporter: { report: vi.fn() } };
  const audit = new MessageAudit();
  const describeAck = ({ ackType, firstMessageId, lastMessageId, messageCount, transactionId }) => {
    const range = [...new Set([firstMessageId.producerSequenceId, lastMessageId.producerSequenceId])].join('-');
    if (ackType === wire.AckType.delivered) return `credit ${messageCount}`;
    return `${ACK_NAMES[ackType]} ${range}${transactionId ? ` in T${transactionId.value}` : ''}`;
  };
  return {
    counters,
    report: connection.reporter.report,
    deliveryOf: (message) => openDeliveryOf(message, connection),
    loseLink: () => audit.expect(consumers.flatMap((each) => each.reset())),
    acks() {
      vi.advanceTimersByTime(0);
      return sent.splice(0).map(describeAck);
    },
    consumer({ durable, ...redelivery } = {}) {
      const destination = { kind: durable ? 'topic' : 'queue', name: 'd' };
      const consumerId = wire.ConsumerId.create({ value: consumers.length });
      const info = wire.ConsumerInfo.create({ consumerId, destination, prefetchSize: 100, subscriptionName: durable });
      const deliveries = new Deliveries({ connection, audit }, info, redeliveryPolicy(options, redelivery), () => {});
      consumers.push(deliveries);
      const dispatch = (producerSequenceId, { textView = null, ...fields } = {}) => {
        const messageId = wire.MessageId.create({ producerId, producerSequenceId, textView });
        deliveries.add(wire.Message.create('text', { messageId, destination, ...fields }));
      };
      const take = () => deliveries.take(true);
      const deliver = (...numbers) => numbers.map((number) => dispatch(number) ?? take());
      return { deliveries, dispatch, take, deliver };
    },
  };
}

describe('a delivery', () => {
  it('waits out its delay after a failure, and is rejected after its last try', () => {
    const { consumer, acks, counters } = client();
    const { deliveries, deliver, take } = consumer({ maximumRedeliveries: 1 });
    void deliver(1)[0].nack();
    vi.advanceTimersByTime(999);
    expect([deliveries.blockingDelays, take()]).toEqual([1, undefined]);
    vi.advanceTimersByTime(1);
    const again = take();
    void again.nack();
    expect([again.deliveryCount, acks(), counters.deadLettered]).toEqual([2, ['poison 1'], 1]);
  });

  it('uses up no try when it is put back, and goes ahead of the others', () => {
    const { consumer, deliveryOf, acks } = client();
    const { deliver, dispatch, take } = consumer({ maximumRedeliveries: 1 });
    const [first] = deliver(1);
    const delivery = deliveryOf(first);
    dispatch(2);
    delivery.enlist(T1);
    delivery.putBack();
    const again = take();
    void again.nack();
    expect([again.id, delivery.state, acks()]).toEqual([first.id, 'delayed', ['individual 1 in T1']]);
  });

  it('refuses a transition that its state does not have', () => {
    const { consumer, deliveryOf } = client();
    const delivery = deliveryOf(consumer().deliver(1)[0]);
    delivery.acknowledge();
    expect(() => delivery.putBack()).toThrow('from acknowledged to ready');
  });

  it('is open only to the client that received it', () => {
    const [one, other] = [client(), client()];
    const [message] = one.consumer().deliver(1);
    expect([one.deliveryOf(message).state, other.deliveryOf(message)]).toEqual(['handling', undefined]);
  });

  it.each([
    ["by the broker's clock", { timestamp: 1000, brokerOutTime: 5000, expiration: 6000 }, 1000],
    ['after its whole ttl where the broker gives no time', { timestamp: 1000, expiration: 6000 }, 5000],
  ])('expires %s', (_, times, life) => {
    const { consumer, acks, counters } = client();
    const { dispatch, take } = consumer();
    for (const number of [1, 2]) dispatch(number, times);
    vi.advanceTimersByTime(life);
    expect(take()).toBeDefined();
    vi.advanceTimersByTime(1);
    expect([take(), acks(), counters.expired]).toEqual([undefined, ['expired 2'], 1]);
  });

  it('leaves no timer when its consumer closes, and cannot be acknowledged after failing there', async () => {
    const { deliveries, deliver } = client().consumer();
    const [early, late] = deliver(1, 2);
    await early.nack();
    deliveries.close();
    await late.nack();
    expect([await late.ack(), vi.getTimerCount()]).toEqual([false, 0]);
  });
});

describe('after a lost link', () => {
  it('a handled message is acknowledged again, and a running handler keeps its message', () => {
    const { consumer, acks, loseLink, counters } = client();
    const { deliver } = consumer();
    const [handled, running] = deliver(1, 2);
    void handled.ack();
    loseLink();
    expect([deliver(1, 2), acks(), counters.suppressed]).toEqual([[undefined, undefined], ['standard 1'], 1]);
    void running.ack();
    expect(acks()).toEqual(['standard 2']);
  });

  it('a delay moves with its message to another consumer, and frees the group that it held', () => {
    const { consumer, loseLink } = client();
    const [one, other] = [consumer(), consumer()];
    one.dispatch(1, { groupId: 'g' });
    void one.take().nack();
    loseLink();
    other.dispatch(1, { groupId: 'g' });
    one.dispatch(2, { groupId: 'g' });
    expect([one.deliveries.blockingDelays, other.deliveries.blockingDelays]).toEqual([0, 1]);
    expect([one.take()?.deliveryCount, other.take()]).toEqual([1, undefined]);
    vi.advanceTimersByTime(1000);
    expect(other.take().deliveryCount).toBe(2);
  });

  it("a rejection is sent again for the same copy, but the broker's retry is delivered", () => {
    const { consumer, acks, loseLink } = client();
    const { dispatch, take } = consumer({ maximumRedeliveries: 0 });
    dispatch(1, { brokerInTime: 10 });
    void take().nack();
    loseLink();
    dispatch(1, { brokerInTime: 10 });
    expect([take(), acks()]).toEqual([undefined, ['poison 1']]);
    dispatch(1, { brokerInTime: 11 });
    expect([take()?.deliveryCount, acks()]).toEqual([1, []]);
  });
});

describe('a second message with the id of a handled one', () => {
  const RESENT = { textView: `${wire.formatId(producerId)}:1` };
  const BRIDGED = { brokerPath: [wire.BrokerId.create({ value: 'ID:a' })] };
  const DEAD = { ...BRIDGED, originalDestination: { kind: 'queue', name: 'origin' } };
  const COPIED = { ...BRIDGED, originalDestination: { kind: 'queue', name: 'd,e' } };

  it.each([
    ['is dropped if its sender resent it', {}, RESENT, false, false],
    ['is dropped if the resend came first', RESENT, {}, false, false],
    ['is dropped if a bridge forwarded it', BRIDGED, BRIDGED, false, false],
    ['is dropped if a bridge forwarded it from a composite', COPIED, { ...COPIED, brokerInTime: 2 }, false, false],
    ['is delivered if it has died again', { ...DEAD, brokerInTime: 1 }, { ...DEAD, brokerInTime: 2 }, false, true],
    ['is delivered if it was sent on later', { timestamp: 1 }, { timestamp: 2 }, true, true],
  ])('%s', (_, first, second, isLinkLost, isDelivered) => {
    const { consumer, loseLink } = client();
    const { dispatch, take } = consumer();
    dispatch(1, first);
    void take().ack();
    if (isLinkLost) loseLink();
    dispatch(1, second);
    expect(take() !== undefined).toBe(isDelivered);
  });

  it('is found without a walk over all that was handled', () => {
    const { dispatch, take } = client().consumer();
    const looks = vi.spyOn(Delivery.prototype, 'isCopyOf');
    for (let number = 1; number <= 1000; number++) {
      dispatch(number, BRIDGED);
      void take().ack();
    }
    dispatch(1, BRIDGED);
    const { length } = looks.mock.calls;
    looks.mockRestore();
    expect([take(), length]).toEqual([undefined, 1]);
  });
});

describe('a resend under a new id', () => {
  it('stays with the broker while its first copy waits to be delivered', () => {
    const { consumer, acks, counters } = client();
    const { dispatch, take } = consumer();
    const textView = `${wire.formatId(producerId)}:1`;
    dispatch(1);
    const successor = wire.ProducerId.create({ ...producerId, value: 2 });
    dispatch(1, { messageId: wire.MessageId.create({ producerId: successor, producerSequenceId: 1, textView }) });
    expect(acks()).toEqual([]);
    expect([take()?.id, take(), acks(), counters.suppressed]).toEqual([textView, undefined, ['standard 1'], 1]);
  });
});

describe('a message that a durable subscription is sent twice on one link', () => {
  function sentTwice() {
    const rig = client();
    const first = rig.consumer({ durable: 'd' });
    for (const number of [1, 2, 1, 2]) first.dispatch(number);
    return { ...rig, first };
  }
  const takeAll = ({ take }) => [take(), take(), take()].map((message) => message?.id.at(-1));

  it('is delivered once, with one warning for the link', () => {
    const { first, report } = sentTwice();
    expect([takeAll(first), report.mock.calls.length]).toEqual([['1', '2', undefined], 1]);
  });

  it('is still delivered after a lost link, if it had not been', () => {
    const { first, loseLink } = sentTwice();
    loseLink();
    for (const number of [1, 2]) first.dispatch(number);
    expect(takeAll(first)).toEqual(['1', '2', undefined]);
  });

  it('is still delivered to the next consumer, if it had not been', () => {
    const { first, consumer } = sentTwice();
    first.deliveries.close();
    const second = consumer({ durable: 'd' });
    for (const number of [1, 2]) second.dispatch(number);
    expect(takeAll(second)).toEqual(['1', '2', undefined]);
  });
});

describe('acknowledgements', () => {
  it('on a queue pass over an unfinished message', () => {
    const { consumer, acks } = client();
    for (const message of consumer().deliver(1, 2, 3, 4).toSpliced(1, 1)) void message.ack();
    expect(acks()).toEqual(['standard 1', 'standard 3-4']);
  });

  it('on a durable subscription keep their order, with credit for all that is withheld', () => {
    const { consumer, acks } = client();
    const [a, b, c, d, e] = consumer({ durable: 'd', maximumRedeliveries: 0 }).deliver(1, 2, 3, 4, 5);
    void [b.ack(), c.nack(), e.ack()];
    expect(acks()).toEqual(['credit 3']);
    void a.ack();
    // The broker takes one credit off for each of the three, and message 5 still needs one.
    expect(acks()).toEqual(['standard 1-2', 'poison 3', 'credit 1']);
    void d.ack();
    expect(acks()).toEqual(['standard 4-5']);
  });

  it('on a durable subscription are in a transaction only if it holds all earlier ones', () => {
    const { consumer, acks, deliveryOf } = client();
    const [a, b, c] = consumer({ durable: 'd' }).deliver(1, 2, 3).map(deliveryOf);
    void [a.enlist(T1), b.enlist(T1), c.enlist(T2), c.commit()];
    expect(acks()).toEqual(['individual 1 in T1', 'individual 2 in T1', 'credit 1']);
    void [a.commit(), b.commit()];
    expect(acks()).toEqual(['standard 3']);
  });

  it('on a durable subscription ask for bounded credit', () => {
    const { consumer, acks } = client();
    const { deliver } = consumer({ durable: 'd' });
    deliver(0);
    for (let number = 1; number <= 12_000; number++) void deliver(number)[0].ack();
    expect(acks().reduce((sum, ack) => sum + Number(ack.split(' ')[1]), 0)).toBe(10_000);
  });
});

describe('behind many unfinished messages', () => {
  const numbers = Array.from({ length: 2000 }, (_, index) => index + 1);

  it('an acknowledgement does not walk over them again', () => {
    const { consumer, acks } = client();
    const { deliver } = consumer();
    deliver(...numbers);
    const looks = vi.spyOn(Delivery.prototype, 'isSettled', 'get');
    for (let number = 3001; number <= 3100; number++) {
      void deliver(number)[0].ack();
      expect(acks()).toEqual([`standard ${number}`]);
    }
    const { length } = looks.mock.calls;
    looks.mockRestore();
    // A walk for each would be 100 times the number.
    expect(length).toBeLessThan(4 * numbers.length);
  });

  it('a twin still waits for the first, which is acknowledged alone', () => {
    const { consumer, acks } = client();
    const { deliver } = consumer();
    const [first] = deliver(...numbers);
    void deliver(3000)[0].ack();
    acks();
    void deliver(1)[0].ack();
    expect(acks()).toEqual([]);
    void first.ack();
    expect(acks()).toEqual(['individual 1', 'standard 1']);
  });
});

describe('the memory of handled messages', () => {
  it.each([
    ['of low priority', 0, false],
    ['of a quiet subscription', 4, true],
  ])('keeps one %s while it forgets those of a busy lane', (_, priority, isElsewhere) => {
    const { consumer, loseLink, counters } = client();
    const busy = consumer();
    const quiet = isElsewhere ? consumer({ durable: 'quiet' }) : busy;
    const handle = ({ dispatch, take }, number, fields = { priority: 4 }) => {
      dispatch(number, fields);
      void take()?.ack();
    };
    handle(quiet, 1, { priority });
    for (let number = 2; number <= 16_000; number++) {
      handle(busy, number);
      if (number % 4000 === 0) loseLink();
    }
    handle(quiet, 1, { priority });
    expect(counters.suppressed).toBe(1);
    handle(busy, 2);
    expect(counters.suppressed).toBe(1);
  });
});
