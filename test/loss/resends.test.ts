import { describe, expect, it } from 'vitest';
import { drain, expectErrors, open, openThroughProxy, take } from '../client/helpers.ts';
import { collect, describeWithActiveMq, sharedActiveMq, texts, uniqueName, until } from '../support/vitest.ts';
import {
  DEFAULT,
  FILLER,
  FULL_QUEUES,
  loseNextConfirmation,
  NO_ADVISORIES,
  openObserver,
  openSender,
} from './helpers.ts';

describeWithActiveMq('a resend that the broker stores beside the first copy', () => {
  const broker = sharedActiveMq();
  const FLEETING = { persistent: false };

  async function sendTwice(destination) {
    const sender = await openSender(broker, DEFAULT);
    loseNextConfirmation(sender);
    const { id } = await sender.mq.send(destination, 'order', FLEETING);
    await sender.mq.send(destination, 'end', FLEETING);
    return id;
  }

  it('has the same id for a consumer that hides no duplicate', async () => {
    const queue = uniqueName();
    const id = await sendTwice(queue);
    const copies = await take((await openObserver(broker)).messages(queue), 2);
    expect(copies.map((copy) => [copy.id, copy.text()])).toEqual(Array(2).fill([id, 'order']));
  });

  it.each(['', ',other'])('is left out of a browse, when sent to queue%s', async (others) => {
    const [mq, queue] = [await open(broker), uniqueName()];
    await sendTwice(queue + others);
    const shown = [];
    for await (const message of mq.browse(queue)) shown.push(message.text());
    expect(shown).toEqual(['order', 'end']);
  });

  it('is not delivered after the first has been handled, and dropped when it came again', async () => {
    const [{ mq, proxy }, queue] = [await openThroughProxy(broker), uniqueName()];
    await sendTwice(queue);
    // The second cut can come before the consumer's response, within the first outage. So `interruptions` may be 1.
    const cutLinks = new Set();
    proxy.onFrame(({ decode, link }) => {
      if (decode().kind !== 'MessageAck' || cutLinks.size === 2) return;
      cutLinks.add(link.number);
      proxy.cut();
    });
    const seen = await collect(mq, queue, { prefetch: 1 });
    await until(() => seen.includes('end'));
    expect([seen, cutLinks.size]).toEqual([['order', 'end'], 2]);
  });

  describe.each(['queue', 'topic'])('to a %s', (kind) => {
    it('is not delivered to the consumer that has handled the first', async () => {
      const [mq, destination] = [await open(broker), `${kind}://${uniqueName()}`];
      const seen = await collect(mq, destination);
      await sendTwice(destination);
      await until(() => seen.includes('end'));
      expect([seen, mq.status.counters.suppressed]).toEqual([['order', 'end'], 1]);
    });
  });

  it('does not make the first pass for handled, when that is still open as the link is lost', async () => {
    const [{ mq, cut }, queue] = [await openThroughProxy(broker), uniqueName()];
    expectErrors(mq);
    await sendTwice(queue);
    const stream = mq.messages(queue);
    const [first, last] = await take(stream, 2);
    expect(texts([first, last])).toEqual(['order', 'end']);
    await last.ack();
    await mq.send(uniqueName(), 'behind the acknowledgements');
    await cut();
    await stream.return();
    expect(await drain(mq, queue)).toEqual(['order']);
  });
});

describeWithActiveMq('a send to two queues, of which the second refuses as full', () => {
  const broker = sharedActiveMq({
    policies: FULL_QUEUES,
    brokerAttributes: NO_ADVISORIES,
    xml: '<systemUsage><systemUsage sendFailIfNoSpace="true"/></systemUsage>',
  });

  it('reaches both when the refusal is lost, and there is room by the resend', async () => {
    const [{ mq, proxy, onFrame }, observer] = [await openSender(broker, DEFAULT), await openObserver(broker)];
    // The broker takes a composite's names in the order of their hashes, which for these is as written.
    const [roomy, full] = ['a', 'full.b'];
    await observer.send(full, FILLER);
    onFrame(async ({ kind }) => {
      if (kind !== 'ExceptionResponse') return;
      onFrame(undefined);
      await (await observer.receive(full)).ack();
      await observer.send(uniqueName(), 'behind the acknowledgement');
      proxy.cut();
    });
    await mq.send(`${roomy},${full}`, 'order');

    expect([await drain(mq, roomy), await drain(mq, full)]).toEqual([['order'], ['order']]);
  });
});
