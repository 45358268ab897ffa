// ActiveMQ sets a send aside while its destination is full, and responds later. These are the ways in which that goes wrong.
import { ConnectionId, DestinationInfo, DestinationOperation } from '@steadywire/openwire';
import { expect, it } from 'vitest';
import { deadLettersOf, drain, open } from '../client/helpers.ts';
import {
  collect,
  describeWithActiveMq,
  eventually,
  failureOf,
  sharedActiveMq,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { queueNamed, WirePeer } from '../support/wire-peer.ts';
import {
  DEFAULT,
  drainJson,
  exchangeOf,
  FILLER,
  FULL_QUEUES,
  isAddressedTo,
  isResponse,
  NO_ADVISORIES,
  openObserver,
  openSender,
  sendIsWaitingAt,
  trimmed,
} from './helpers.ts';

describeWithActiveMq('a send that waits at a full queue', () => {
  const broker = sharedActiveMq({ policies: FULL_QUEUES, brokerAttributes: NO_ADVISORIES });
  const impatient = sharedActiveMq({
    policies: FULL_QUEUES,
    brokerAttributes: NO_ADVISORIES,
    xml: '<systemUsage><systemUsage sendFailIfNoSpaceAfterTimeout="1500"/></systemUsage>',
  });

  async function setUp(on = broker) {
    const [sender, observer] = [await openSender(on, DEFAULT), await openObserver(on)];
    const queue = uniqueName('full');
    await observer.send(queue, FILLER);
    return { ...sender, observer, queue };
  }

  // The refusal comes before any later response, so nothing but its text shows that the message was set aside.
  it('does not fail its transaction when room comes before the broker reads on', async () => {
    const { mq, onFrame, observer, queue } = await setUp();
    const input = uniqueName('input');
    await observer.send(input, 'order');
    let [order, hasResponse] = [undefined, false];
    onFrame(async (frame) => {
      if (isResponse(frame)) hasResponse ||= order !== undefined && exchangeOf(frame) === exchangeOf(order);
      else if (isAddressedTo(frame, queue)) order ??= frame;
      else if (order && frame.kind === 'ConnectionControl') await until(() => hasResponse);
    });
    const options = { ack: 'transacted', redelivery: { maximumRedeliveries: 0 } };
    await mq.consume(input, (message, tx) => tx.send(queue, message), options);
    await sendIsWaitingAt(broker, queue);
    const received = await collect(observer, queue, {}, trimmed);

    await until(async () => received.length > 1 || (await deadLettersOf(observer, input)).length > 0);
    expect(await deadLettersOf(observer, input)).toEqual([]);
    expect(received).toEqual(['filler', 'order']);
  });

  // While the connection is busy in any transaction, the broker adds the message to its own, even if that is over.
  it("does not keep the queue's memory for good when room comes during another transaction", async () => {
    const { mq, onFrame, observer, queue } = await setUp();
    let [order, hasResponse] = [undefined, false];
    onFrame((frame) => {
      if (isAddressedTo(frame, queue)) order ??= frame;
      hasResponse ||= order !== undefined && isResponse(frame) && exchangeOf(frame) === exchangeOf(order);
    });
    const elsewhere = uniqueName('full');
    await observer.send(elsewhere, FILLER);
    const consumer = await mq.consume(uniqueName('unrelated'), () => {});
    const first = mq.transaction((tx) => tx.send(queue, 'order'.padEnd(FILLER.length)));
    await sendIsWaitingAt(broker, queue);
    // With no consumer, the second blocks the connection, and so stays the broker's present transaction.
    await consumer.close();
    const second = mq.transaction((tx) => tx.send(elsewhere, 'other'));
    await sendIsWaitingAt(broker, elsewhere);
    const received = await collect(observer, queue, {}, trimmed);
    await until(() => hasResponse);
    await collect(observer, elsewhere);
    await Promise.all([first, second]);

    await eventually(() => received).toEqual(['filler', 'order']);
  });

  // The broker keeps them by id. The first copy's timer would remove the resend, and refuse it on the old connection.
  it('is refused in time after a lost link, under sendFailIfNoSpaceAfterTimeout', async () => {
    const { mq, cut, queue } = await setUp(impatient);
    const failure = failureOf(mq.send(queue, 'order', { timeout: 15_000 }));
    await sendIsWaitingAt(impatient, queue);
    await cut();

    expect(await failure).toMatchObject({ code: 'BROKER_FULL' });
  });

  it('is stored once after a lost link', async () => {
    const { mq, cut, observer, queue } = await setUp();
    const sent = mq.send(queue, 1);
    await sendIsWaitingAt(broker, queue);
    await cut();
    await (await observer.receive(queue)).ack();
    await sent;

    expect(await drainJson(observer, queue)).toEqual([1]);
  });

  // A queue that is deleted takes in as many of them as it has memory for, and never responds to the rest.
  it('goes again when an operator deletes the queue, also in a transaction, or holds up nothing if given up', async () => {
    await using operator = await WirePeer.logIn(broker.uri);
    const queue = uniqueName('full');
    await operator.send(queueNamed(queue), FILLER);
    void operator.send(queueNamed(queue), FILLER).catch(() => {});
    await sendIsWaitingAt(broker, queue);
    const [patient, hasty, giveUp] = [await open(broker), await open(broker), new AbortController()];
    const sent = patient.send(queue, 'waited');
    const failure = failureOf(hasty.send(queue, 'given up', { signal: giveUp.signal }));
    // With a consumer, a transaction must not block the connection, so its messages are set aside too.
    const { mq: worker, onFrame } = await openSender(broker, DEFAULT);
    await collect(worker, uniqueName('unrelated'));
    let isWritten = false;
    onFrame((frame) => {
      isWritten ||= isAddressedTo(frame, queue);
    });
    const committed = worker.transaction((tx) => tx.send(queue, 'transacted'));
    await until(() => isWritten);
    // The broker reads a connection in order, so it has set them aside once these are confirmed.
    await Promise.all([patient, hasty, worker].map((mq) => mq.send(uniqueName('other'), 0)));
    giveUp.abort();
    const connectionId = ConnectionId.create({ value: operator.id });
    const removal = { connectionId, destination: queueNamed(queue), operationType: DestinationOperation.remove };
    await operator.request(DestinationInfo.create(removal));
    expect(await failure).toMatchObject({ outcome: 'unknown' });
    await Promise.all([sent, committed, hasty.send(queue, 'later')]);

    expect((await drain(patient, queue)).sort()).toEqual(['later', 'transacted', 'waited']);
    expect(patient.status.counters.interruptions).toBe(0);
  });
});
