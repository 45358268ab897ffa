// ActiveMQ sets a send aside while its destination is full, and responds later. These are the ways in which that goes wrong.
import { expect, it } from 'vitest';
import { deadLettersOf } from '../client/helpers.ts';
import { collect, describeWithActiveMq, sharedActiveMq, uniqueName, until } from '../support/vitest.ts';
import {
  DEFAULT,
  exchangeOf,
  FILLER,
  FULL_QUEUES,
  isAddressedTo,
  isResponse,
  openObserver,
  openSender,
  sendIsWaitingAt,
  trimmed,
} from './helpers.ts';

describeWithActiveMq('a send that waits at a full queue', () => {
  const broker = sharedActiveMq({ policies: FULL_QUEUES });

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
});
