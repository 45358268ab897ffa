// ActiveMQ keeps a message's id when it copies the message, so a second message with one id need not be a duplicate.
import { expect, it } from 'vitest';
import { open, take } from '../client/helpers.ts';
import { collect, describeWithActiveMq, sharedActiveMq, uniqueName, until } from '../support/vitest.ts';
import { DEFAULT, isMessage, openSender } from './helpers.ts';

describeWithActiveMq('a resent message that the broker copies on purpose', () => {
  const broker = sharedActiveMq({
    xml: `<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
      <virtualTopic name="VirtualTopic.>" prefix="Consumer.*." setOriginalDestination="false"/>
    </virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`,
    policies: `<policyEntry queue="dead.>" enableAudit="false"/>
      <policyEntry topic="news.>"><deadLetterStrategy>
        <individualDeadLetterStrategy topicPrefix="dead." enableAudit="false"/>
      </deadLetterStrategy></policyEntry>`,
  });

  /** The first attempt never reaches the broker, so all that it has is marked as a resend. */
  async function resend(destination) {
    const { mq, proxy, onFrame } = await openSender(broker, DEFAULT);
    onFrame((frame) => {
      if (!isMessage(frame)) return undefined;
      onFrame(undefined);
      proxy.cut();
      return 'drop';
    });
    await mq.send(destination, 'resent');
    expect(mq.status.counters.interruptions).toBe(1);
  }

  const isDecided = (mq, seen) => seen.length + mq.status.counters.suppressed === 2;

  it('is delivered as a dead letter of each subscription to its topic', async () => {
    const name = uniqueName('news');
    const mq = await open(broker, '', { clientId: uniqueName() });
    const streams = ['a', 'b'].map((durable) => mq.messages(`topic://${name}`, { durable }));
    const seen = await collect(mq, `dead.${name}`);
    await Promise.all(streams.map((stream) => stream.ready));
    await resend(`topic://${name}`);
    for (const [index, stream] of streams.entries()) {
      await until(() => mq.status.counters.acknowledged === index);
      await mq.send(uniqueName(), 'confirmed after the acknowledgement');
      await (await take(stream, 1))[0].deadLetter();
    }
    await until(() => isDecided(mq, seen));
    expect(seen).toEqual(['resent', 'resent']);
  });

  it("is delivered from each of a virtual topic's queues, although it names none of them", async () => {
    const topic = uniqueName('VirtualTopic');
    const mq = await open(broker);
    for (const queue of ['a', 'b']) await (await mq.consume(`Consumer.${queue}.${topic}`, () => {})).close();
    await resend(`topic://${topic}`);
    const seen = await collect(mq, `Consumer.*.${topic}`, { prefetch: 0 });
    await until(() => isDecided(mq, seen));
    expect(seen).toEqual(['resent', 'resent']);
  });
});
