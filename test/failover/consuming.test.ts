import { Message, ProducerId, ProducerInfo, SessionId, SessionInfo } from '@steadywire/openwire';
import { BrokerConnection, deferred, Identity, socketEndpoint } from '@steadywire/transports';
import { parseUri } from 'steadywire/uri';
import { expect, it } from 'vitest';
import { describeWithActiveMq, sharedActiveMq, uniqueName, until } from '../support/vitest.ts';
import { connected, cutAndResume, proxyTo } from './clients.ts';
import { consumingCases } from './consuming-cases.ts';

/** What the console's retry does: the same message, id and all, goes back to where it came from. */
async function retry(uri, deadLetter) {
  const identity = new Identity();
  const operator = new BrokerConnection(socketEndpoint(parseUri(uri)), identity);
  await operator.connect();
  const { bodyType, destination, originalDestination } = deadLetter;
  const connectionId = identity.connectionId.value;
  const producerId = ProducerId.create({ connectionId, sessionId: 1, value: 1 });
  operator.write(SessionInfo.create({ sessionId: SessionId.create({ connectionId, value: 1 }) }));
  operator.write(ProducerInfo.create({ producerId }));
  const back = { producerId, destination: originalDestination, originalDestination: destination, redeliveryCounter: 0 };
  operator.write(Object.assign(Message.create(bodyType, deadLetter), back));
  await operator.close();
}

describeWithActiveMq('deliveries across a lost link', () => {
  const broker = sharedActiveMq();
  consumingCases(broker);

  it('still hands over a dead letter that an operator retries under its old id', async () => {
    const [proxy, other, queue] = [await proxyTo(broker.uri), await connected(broker.uri), uniqueName('deliveries')];
    const mq = await connected(`failover:(${proxy.uri})?maxReconnectDelay=50`);
    const [ids, firstTry] = [[], deferred()];
    const failOnce = (message) => (ids.push(message.id) === 1 ? firstTry.promise : undefined);
    await mq.consume(queue, failOnce, { redelivery: { maximumRedeliveries: 0 } });
    const { id } = await other.send(queue, 0);
    await until(() => ids.length === 1);
    await cutAndResume(proxy, mq);
    firstTry.reject(new Error('not yet'));
    await until(() => mq.status.counters.deadLettered === 1);

    const deadLetter = deferred();
    proxy.onFrame(({ decode }) => void (decode().message && deadLetter.resolve(decode().message)));
    await (await mq.receive('ActiveMQ.DLQ')).ack();
    await retry(broker.uri, await deadLetter.promise);
    await until(() => ids.length === 2);
    expect([ids, mq.status.counters.deadLettered]).toEqual([[id, id], 1]);
  });
});
