import { BrokerInfo, ConsumerId, ConsumerInfo, encodeText, Message, MessageId, ProducerId } from '@steadywire/openwire';
import { deferred } from '@steadywire/transports';
import { describe, expect, it } from 'vitest';
import {
  browse,
  describeWithActiveMq,
  eventually,
  owned,
  shared,
  startListener,
  subscribe,
  testCertificates,
  until,
} from '../support/vitest.ts';
import { WirePeer } from '../support/wire-peer.ts';
import { connectorsXml, createNode, toEach } from './nodes.ts';
import { bundled, clientOf } from './support.ts';

const admin = { username: 'admin', password: 'admin-secret', groups: 'admins' };
const asAdmin = { username: admin.username, password: admin.password };
const users = [admin, { username: 'bridge', password: 'bridge-secret', groups: 'bridges' }];
const asBridge = { userName: 'bridge', password: 'bridge-secret' };
const everyone = { read: 'admins,bridges', write: 'admins,bridges', admin: 'admins,bridges' };
const rights = [
  { queue: '>', read: 'admins', write: 'admins', admin: 'admins' },
  { queue: 'open.>', ...everyone },
  { queue: 'readOnly.>', ...everyone, write: 'admins' },
];
const guarded = {
  authentication: { users },
  authorization: {
    entries: [
      ...rights.map(({ queue, ...granted }) => ({ destinations: queue, ...granted })),
      { destinations: 'topic://ActiveMQ.Advisory.>', ...everyone },
    ],
  },
};

function defineGuardedFarBroker(kind) {
  const far = shared(async () => {
    const node = await createNode(kind, { users, rights, persistent: false });
    await node.start();
    return node;
  });

  it.each([false, true])('lets in no bridge with a wrong password (duplex=%s)', async (duplex) => {
    const queue = `open.wrong.${duplex}`;
    const login = { userName: 'bridge', password: 'wrong-secret' };
    const connector = { uri: toEach(far), ...login, duplex, staticallyIncludedDestinations: queue };
    const onFar = await clientOf(far, asAdmin);
    await onFar.send(queue, 'far');
    const near = await bundled({ networkConnectors: [connector] });
    await near.mq.send(queue, 'near');
    await eventually(() => near.warnings.join()).toContain('is down, and keeps trying');
    expect(near.warnings.join()).not.toContain('wrong-secret');
    expect([await browse(near.mq, queue), await browse(onFar, queue)]).toEqual([['near'], ['far']]);
  });

  it.each([false, true])(
    "holds a bridge to its user's rights, and it keeps the message (duplex=%s)",
    async (duplex) => {
      // ActiveMQ gives up a whole duplex link whose bridge back may not read a queue, at times before it refuses a send.
      const mustRead = kind === 'ActiveMQ' && duplex;
      const [open, closed] = [`open.${duplex}`, `${mustRead ? 'readOnly' : 'closed'}.${duplex}`];
      const connector = { uri: toEach(far), ...asBridge, staticallyIncludedDestinations: [closed, open] };
      const onFar = await clientOf(far, asAdmin);
      const near = await bundled({ networkConnectors: [{ ...connector, duplex }] });
      for (const queue of [closed, open]) await near.mq.send(queue, queue);
      await eventually(() => near.warnings.join()).toContain('not authorized');
      expect([await browse(near.mq, closed), await browse(onFar, closed)]).toEqual([[closed], []]);
      await eventually(() => browse(onFar, open)).toEqual([open]);
    },
  );
}

describe('a guarded bundled broker', () => defineGuardedFarBroker('bundled'));

describeWithActiveMq('a guarded ActiveMQ', () => {
  defineGuardedFarBroker('ActiveMQ');

  it('is itself refused by a bundled broker when its password is wrong', async () => {
    const far = await bundled(guarded, asAdmin);
    await far.mq.send('open.q', 'stays');
    const connector = { uri: toEach(far), userName: 'bridge', password: 'wrong', duplex: true };
    const xml = connectorsXml({ ...connector, staticallyIncludedDestinations: ['queue://open.q'] });
    const near = await owned(createNode('ActiveMQ', { xml, persistent: false }));
    await near.start();
    await near.waitForLog('password is invalid');
    expect([far.depth('open.q'), far.consumers('open.q')]).toEqual([1, 0]);
  });
});

describe('a bridge at its own broker', () => {
  it('needs a login there too', async () => {
    const far = await bundled();
    const connector = { uri: toEach(far), staticallyIncludedDestinations: 'open.q' };
    const near = await bundled({ ...guarded, networkConnectors: [connector] }, asAdmin);
    await eventually(() => near.warnings.join()).toContain('password is invalid');
    expect(near.consumers('open.q')).toBe(0);
  });

  it('reads and writes only what its user may', async () => {
    const far = await bundled();
    const near = await bundled(
      { ...guarded, networkConnectors: [{ uri: toEach(far), ...asBridge, duplex: true }] },
      asAdmin,
    );
    for (const queue of ['closed.out', 'open.out']) await near.mq.send(queue, queue);
    for (const queue of ['closed.in', 'open.in']) await far.mq.send(queue, queue);
    const [outward, inward] = [
      await subscribe(far.mq, 'closed.out,open.out'),
      await subscribe(near.mq, 'closed.in,open.in'),
    ];
    await eventually(() => [outward.bodies, inward.bodies]).toEqual([['open.out'], ['open.in']]);
    expect([near.depth('closed.out'), far.depth('closed.in')]).toEqual([1, 1]);
    expect(near.warnings.join()).toContain('not authorized to read from: queue://closed.out');
  });

  it.each([false, true])('lets the broker that it dialled do no more than bridge (duplex=%s)', async (duplex) => {
    const { promise, resolve } = deferred();
    const listener = await owned(startListener((socket) => resolve(new WirePeer(socket))));
    const near = await bundled({
      networkConnectors: [{ uri: toEach(listener), duplex, excludedDestinations: 'secret' }],
    });
    await near.mq.send('secret', 'secret');
    const far = await promise;
    await until(() => far.link.format);
    far.link.write(BrokerInfo.create({ brokerId: { kind: 'BrokerId', value: 'far' }, brokerName: 'far' }));
    await far.next('ProducerInfo');

    const id = { connectionId: 'far', sessionId: 1, value: 1 };
    const producerId = ProducerId.create(id);
    const queue = (name) => ({ kind: 'queue', name });
    far.link.write(
      ConsumerInfo.create({ consumerId: ConsumerId.create(id), destination: queue('secret'), prefetchSize: 9 }),
    );
    for (const name of ['secret', 'open,secret', 'open']) {
      const messageId = MessageId.create({ producerId, producerSequenceId: 1 });
      far.link.write(
        Message.create('text', { producerId, messageId, destination: queue(name), content: encodeText(name) }),
      );
    }
    // Once the link is seen to close, all that came before has been handled.
    far.link.end();
    await until(() => near.broker.stats().connections === 1);
    expect([near.enqueued('secret'), near.enqueued('open')]).toEqual([1, duplex ? 1 : 0]);
    expect(far.inbox.filter(({ kind }) => kind === 'MessageDispatch')).toEqual([]);
    expect((await near.mq.receive('secret')).redelivered).toBe(false);
  });
});

describe('a bridge over TLS', () => {
  it.each([
    ['server', true],
    ['wrongName', false],
    ['unknownCa', false],
  ])('with the %s certificate: crosses=%s', async (identity, crosses) => {
    const { ca, client, [identity]: server } = testCertificates();
    const tlsOf = ({ key, cert }) => ({ key, cert, ca: ca.cert });
    const listen = ['tcp://127.0.0.1:0', 'ssl://127.0.0.1:0?needClientAuth=true'];
    const far = await bundled({ listen, tls: tlsOf(server) });
    const connector = { uri: `static:(${far.broker.uris[1]})`, staticallyIncludedDestinations: 'work' };
    const near = await bundled({ tls: tlsOf(client), networkConnectors: [connector] });
    await near.mq.send('work', 'private');
    await eventually(() => [far.depth('work'), near.warnings.length]).toEqual(crosses ? [1, 0] : [0, 1]);
  });
});
