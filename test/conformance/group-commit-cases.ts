// What the client's sends rely on: a ping that shows what has been taken, and further logins on one link.
import {
  ConnectionControl,
  ConnectionId,
  ConnectionInfo,
  ProducerId,
  ProducerInfo,
  RemoveInfo,
  SessionId,
  SessionInfo,
} from '@steadywire/openwire';
import { connect } from 'steadywire';
import { expect, it } from 'vitest';
import { numbered, owned, uniqueName } from '../support/vitest.ts';
import { textOf, WirePeer } from '../support/wire-peer.ts';

const ping = (peer) => peer.request(ConnectionControl.create({ faultTolerant: true }));

export function groupCommitCases(broker) {
  const logIn = (info) => owned(WirePeer.logIn(broker.uri, info));

  /** A queue that one message fills, and a function that makes space in it. */
  async function fullQueue() {
    const [filler, queue] = [await logIn(), `tight.${uniqueName('full')}`];
    await filler.send(queue, 'x'.repeat(20_000), { persistent: false });
    const makeSpace = async () => {
      await filler.consume(queue);
      await filler.ack('standard', await filler.take(1));
    };
    return { filler, queue, makeSpace };
  }

  it("answers a ping only once a transaction's async sends have found space", async () => {
    const [{ filler, queue, makeSpace }, peer] = [await fullQueue(), await logIn()];
    const { transactionId, commit } = await peer.begin();
    let isAnswered = false;
    for (const text of '12') peer.link.write(peer.message(queue, text, { transactionId, persistent: false }));
    const answered = ping(peer).then(() => {
      isAnswered = true;
    });
    for (const _ of numbered(20)) await ping(filler);
    expect(isAnswered).toBe(false);
    await makeSpace();
    await answered;
    await commit();
    expect((await filler.take(2)).map(textOf)).toEqual(['1', '2']);
  });

  it('answers a ping ahead of a send that waits for space and has asked for a response', async () => {
    const [{ queue, makeSpace }, peer] = [await fullQueue(), await logIn()];
    const { transactionId } = await peer.begin();
    // Once there is space, ActiveMQ may take it or refuse it.
    const sent = Promise.allSettled([peer.send(queue, '1', { transactionId, persistent: false })]);
    expect(await Promise.race([sent.then(() => 'send'), ping(peer).then(() => 'ping')])).toBe('ping');
    await makeSpace();
    await sent;
  });

  it('ends a connection, with its transaction, when another link logs in and out under its id', async () => {
    const [main, batches, queue] = [await logIn(), await logIn(), uniqueName('evicted')];
    await batches.send(queue, 'staged', { transactionId: (await batches.begin()).transactionId });
    // The second time, there is no such connection.
    for (const _ of [1, 2]) {
      const connectionId = ConnectionId.create({ value: batches.id });
      await main.request(ConnectionInfo.create({ connectionId, clientId: uniqueName('second') }));
      await main.request(RemoveInfo.create({ objectId: connectionId }));
      await batches.closed;
    }
    await main.send(queue, 'resent');
    expect(await main.browse(queue)).toEqual(['resent']);
  });

  it('takes sends under a further login, until that logs out', async () => {
    const [peer, queue, value] = [await logIn(), uniqueName('further'), uniqueName('ID:further')];
    const connectionId = ConnectionId.create({ value });
    const producerId = ProducerId.create({ connectionId: value, sessionId: 1, value: 1 });
    await peer.request(ConnectionInfo.create({ connectionId, clientId: value }));
    await peer.request(SessionInfo.create({ sessionId: SessionId.create({ connectionId: value, value: 1 }) }));
    await peer.request(ProducerInfo.create({ producerId }));
    await peer.send(queue, 'further', { producerId });
    await peer.request(RemoveInfo.create({ objectId: connectionId }));
    await peer.send(queue, 'own');
    expect(await peer.browse(queue)).toEqual(['further', 'own']);
  });

  it("stores the client's batches once and in order", async () => {
    const [mq, queue] = [await owned(connect(broker.uri, { groupCommit: true })), uniqueName('batched')];
    const peer = await logIn();
    await peer.consume(queue, { prefetchSize: 2000 });
    await mq.sendAll(queue, numbered(2000));
    const dispatches = await peer.take(2000);
    expect(dispatches.map(textOf)).toEqual(numbered(2000));
    const isBatched = ({ message }) => message.producerId.connectionId !== message.messageId.producerId.connectionId;
    expect(dispatches.some(isBatched)).toBe(true);
  });
}
