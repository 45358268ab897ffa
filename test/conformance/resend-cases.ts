// What Steadywire's client relies on to resend a message without a duplicate.
import { formatId, MessageId, OWN_ID_PREFIX } from '@steadywire/openwire';
import { expect, it } from 'vitest';
import { owned, uniqueName } from '../support/vitest.ts';
import { textOf, WirePeer } from '../support/wire-peer.ts';
import { CLASSIC } from './traits.ts';

/** The id of a resend: a new producer, the same sequence, and the first id as its text. */
function newIdFor(peer, producerSequenceId) {
  const textView = `${formatId(peer.producerId)}:${producerSequenceId}`;
  return MessageId.create({ producerId: peer.newProducerId(), producerSequenceId, textView });
}

export function resendCases(broker, traits = CLASSIC) {
  const logIn = (info) =>
    owned(WirePeer.logIn(broker.uri, { id: OWN_ID_PREFIX + uniqueName('wire'), ...traits.login(), ...info }));
  const idOf = ({ producerId }, producerSequenceId) => MessageId.create({ producerId, producerSequenceId });

  /** Each sends under the id of `peer`'s producer, and has another producer carry it. */
  const FIRST_SENDS = {
    async plain(peer, queue, sequence) {
      await peer.send(queue, `${sequence}`, { producerId: await peer.addProducer(), messageId: idOf(peer, sequence) });
    },
    async 'after a probe'(peer, queue, sequence) {
      const { transactionId, rollback } = await peer.begin();
      await expect(peer.send(queue, '', { producerId: peer.newProducerId(), transactionId })).rejects.toThrow();
      await rollback();
      await FIRST_SENDS.plain(peer, queue, sequence);
    },
    async 'in a batch on another connection'(peer, queue, sequence) {
      const batches = await logIn();
      const { transactionId, commit } = await batches.begin();
      await batches.send(queue, `${sequence}`, { messageId: idOf(peer, sequence), transactionId });
      await commit();
    },
  };
  const RESENT_IDS = { 'the same id': idOf, 'a new id': newIdFor };

  it.each(['the link', 'the broker'])(
    "drops a consumed message that its id's producer resends after losing %s, whoever carried it first",
    async (lost) => {
      const staged = [];
      for (const [first, send] of Object.entries(FIRST_SENDS)) {
        for (const [resent, idFor] of Object.entries(RESENT_IDS)) {
          const [peer, queue] = [await logIn(), uniqueName('carried')];
          for (const sequence of [1, 2]) await send(peer, queue, sequence);
          await peer.consume(queue);
          await peer.ack('standard', await peer.take(2));
          if (!traits.endsOldConnection) await peer.leave();
          staged.push({ name: `${first}, ${resent}`, peer, queue, ids: [2, 3].map((each) => idFor(peer, each)) });
        }
      }
      if (lost === 'the broker') await broker.restart();
      const found = [];
      for (const { name, peer, queue, ids } of staged) {
        const again = await logIn({ id: peer.id, failoverReconnect: true });
        for (const messageId of ids) await again.send(queue, `${messageId.producerSequenceId}`, { messageId });
        found.push([name, await again.browse(queue)]);
      }
      expect(found).toEqual(staged.map(({ name }) => [name, ['3']]));
    },
  );

  it("keeps an id's text through a restart, a selector and dead-lettering", async () => {
    const [peer, queue] = [await logIn(), `own-dlq.${uniqueName('text')}`];
    const ids = [1, 2].map((sequence) => newIdFor(peer, sequence));
    for (const messageId of ids) await peer.send(queue, `${messageId.producerSequenceId}`, { messageId });
    await broker.restart();
    const reader = await logIn();

    const { textView } = ids[1];
    await reader.consume(queue, { selector: `JMSMessageID = '${textView}'` });
    const selected = await reader.next();
    await reader.ack('poison', [selected]);
    await reader.consume(traits.ownDeadLetters(queue));
    for (const dispatch of [selected, await reader.next()]) {
      expect([textOf(dispatch), dispatch.message.messageId.textView]).toEqual(['2', textView]);
    }
  });
}
