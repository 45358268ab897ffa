import { Response } from '@steadywire/openwire';
import { startFaultProxy } from 'steadywire/testing';
import { describe, expect, it } from 'vitest';
import { commandsFor, printed } from '../cli/commands.ts';
import { LIKE_ARTEMIS, refusal, scriptedBroker } from '../failover/scripted-broker.ts';
import {
  browse,
  collect,
  describeWithArtemis,
  eventually,
  failureOf,
  next,
  numbered,
  owned,
  sharedActiveMq,
  sharedArtemis,
  testCertificates,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { fill, open, openProxied } from './support.ts';

const isCommit = ({ kind, type }) => kind === 'TransactionInfo' && type === 2;
const isRollback = ({ kind, type }) => kind === 'TransactionInfo' && type === 4;

describe('an Artemis that confirms a commit and then refuses it, as one before 2.53 can while it stops', () => {
  async function contradicting() {
    const script = (command, peer) => {
      if (!isCommit(command) || broker.peers.indexOf(peer) > 0) return false;
      peer.link.write(Response.create({ correlationId: command.commandId }));
      peer.link.write(refusal(command, 'ActiveMQIllegalStateException', 'Transaction is in invalid state ROLLEDBACK'));
      return true;
    };
    const broker = await scriptedBroker({ script, info: LIKE_ARTEMIS });
    return { broker, client: await open(`failover:(${broker.uri})`) };
  }

  it('is sent the batch again', async () => {
    const { broker, client } = await contradicting();
    await fill(client, 'batch', numbered(3));
    expect(broker.peers[1]?.commands.filter(({ content }) => content)).toHaveLength(3);
  });

  it("leaves the application's transaction in doubt", async () => {
    const { client } = await contradicting();
    expect(await failureOf(client.transaction((tx) => tx.send('a', 'x')))).toMatchObject({
      code: 'TRANSACTION_UNKNOWN',
    });
  });
});

describeWithArtemis('losing the link to Artemis', () => {
  const broker = sharedArtemis({
    ssl: true,
    addressSettings: {
      'counted.#': { 'max-delivery-attempts': 3, 'dead-letter-address': 'counted.letters' },
      'uncounted.#': { 'max-delivery-attempts': -1, 'dead-letter-address': 'uncounted.letters' },
    },
    addresses: ['counted.letters', 'uncounted.letters']
      .map((name) => `<address name="${name}"><anycast><queue name="${name}"/></anycast></address>`)
      .join(''),
  });
  const classic = sharedActiveMq({ persistent: false });

  it('stores each unconfirmed send once and in order', async () => {
    const [{ client, proxy }, queue] = [await openProxied(broker), uniqueName()];
    let messages = 0;
    proxy.onFrame(({ link, direction, decode }) => {
      if (link.number > 2 || direction !== 'toBroker' || decode().kind !== 'Message') return;
      link.drop('toClient');
      if (++messages === 100 || messages === 150) return 'forward-then-cut';
    });
    await fill(client, queue, numbered(200));
    expect(proxy.linkCount).toBeGreaterThan(1);
    expect(await browse(client, queue)).toEqual(numbered(200));
  });

  it('keeps the order if the broker skips sends and runs a later one, as it can at a lost link', async () => {
    const [{ client, proxy }, queue] = [await openProxied(broker), uniqueName()];
    let [messages, acks] = [0, 0];
    proxy.onFrame(({ link, decode }) => {
      if (link.number > 1) return;
      const { kind } = decode();
      if (kind === 'Message' && ++messages > 10 && messages <= 20) return 'drop';
      if (kind === 'ProducerAck' && ++acks === 11) return 'cut';
    });
    await fill(client, queue, numbered(30));
    expect(proxy.linkCount).toBeGreaterThan(1);
    expect(await browse(client, queue)).toEqual(numbered(30));
  });

  it.each([1, 50])('waits for the disk before it resends %i that the broker already has', async (count) => {
    const [{ client, proxy }, queue] = [await openProxied(broker), uniqueName()];
    const resent = [];
    let isStoring = count === 1;
    proxy.onFrame(({ link, direction, decode }) => {
      const frame = decode();
      if (link.number > 1) {
        if (frame.kind === 'Message') resent.push(frame.content ? 'message' : 'probe');
        if (isRollback(frame)) resent.push('rollback');
        return;
      }
      isStoring ||= isCommit(frame);
      if (isStoring && direction === 'toClient' && frame.kind === (count === 1 ? 'ProducerAck' : 'Response'))
        return 'cut';
    });
    await fill(client, queue, numbered(count));
    expect(resent.slice(0, 3)).toEqual(['probe', 'rollback', 'message']);
    expect(await browse(client, queue)).toEqual(numbered(count));
  });

  it('writes only keep-alives while it waits to hear that a send is stored', async () => {
    const query = '?wireFormat.maxInactivityDuration=6000';
    const [{ client, proxy, frames }, queue] = [await openProxied(broker, {}, query), uniqueName()];
    const kinds = () => frames.toBroker.map(({ kind }) => kind);
    await client.send(queue, '1');
    proxy.hold('toClient');
    frames.toBroker.length = 0;
    const first = client.send(queue, '2');
    await until(() => kinds().includes('ConnectionControl'));
    const second = client.send(uniqueName(), 'later');
    frames.toBroker.length = 0;
    await until(() => kinds().length > 0);
    expect(new Set(kinds())).toEqual(new Set(['KeepAliveInfo']));
    proxy.release();
    await Promise.all([first, second]);
  });

  it.each([
    ['counted', 'dead-letters', ['healthy']],
    ['uncounted', 'keeps', []],
  ])('with %s attempts, %s a prefetched message that no handler has seen', async (prefix, _, dead) => {
    const [{ client, proxy, frames }, queue] = [await openProxied(broker), `${prefix}.${uniqueName()}`];
    await client.send(queue, 'healthy');
    const stream = client.messages(queue, { prefetch: 1 });
    for (const round of [1, 2, 3]) {
      await until(() => frames.toClient.filter(({ message }) => message).length === round);
      await Promise.all([next(client, 'resumed'), proxy.cut()]);
    }
    await stream.return();
    const contents = async () => [await browse(client, `${prefix}.letters`), await browse(client, queue)];
    await eventually(contents).toEqual([dead, dead.length > 0 ? [] : ['healthy']]);
  });

  it('has mq-doctor name the product, and no version', async () => {
    const lines = await printed(commandsFor(() => broker.uri).doctor([broker.uri]));
    expect(lines.join('\n')).toMatch(/✓ login.*\n.*\(ActiveMQ Artemis\), round trip [\d.]+ ms/);
  });

  it('moves a composite consumer from Classic to Artemis and back', async () => {
    const proxies = await Promise.all([classic, broker].map(({ uri }) => owned(startFaultProxy(uri))));
    const client = await open(`failover:(${proxies.map(({ uri }) => uri)})?randomize=false&maxReconnectDelay=50`);
    const [a, b] = [uniqueName(), uniqueName()];
    const seen = await collect(client, `${a},${b}`, { prefetch: 1 });
    const products = new Set();
    for (const round of [0, 1, 2]) {
      const { uri, broker: description } = client.status;
      products.add(description.product);
      await fill(client, round % 2 ? a : b, numbered(3, round * 3 + 1));
      await eventually(() => seen).toEqual(numbered(round * 3 + 3));
      const resumed = next(client, 'resumed');
      for (const proxy of proxies) proxy.heal();
      const left = proxies.find((proxy) => proxy.uri === uri);
      left.refuse();
      left.cut();
      await resumed;
    }
    expect(products).toEqual(new Set(['ActiveMQ', 'ActiveMQ Artemis']));
  });

  it("connects with TLS by a string of Artemis's own client", async () => {
    const query = `ha=true;sslEnabled=true;trustStorePath=${testCertificates().ca.certFile}`;
    const address = `tcp://127.0.0.1:${broker.sslPort}`;
    expect((await open(`(${address},${address})?${query}`)).status.uri).toBe(broker.sslUri);
  });
});
