import { decodeText } from '@steadywire/openwire';
import { startFaultProxy } from '@steadywire/testing';
import { startBroker } from 'steadywire/broker';
import { describe, expect, it } from 'vitest';
import { parseConnectorAddress } from '../../packages/broker/src/network/bridge/address.ts';
import { startDnsServer } from '../discovery/dns-server.ts';
import {
  browse,
  describeWithActiveMq,
  eventually,
  owned,
  shared,
  startMuteListener,
  subscribe,
  uniqueName,
  until,
} from '../support/vitest.ts';
import { connectorsXml, createNode, QUICKLY, toEach } from './nodes.ts';
import { bridged, bundled, clientOf, freeAddress, labelled } from './support.ts';

const PUSH = { staticallyIncludedDestinations: 'work' };

function defineLinkFaults(kind) {
  const far = shared(async () => {
    const node = await createNode(kind);
    await node.start();
    return node;
  });

  async function setUp(duplex) {
    const [proxy, queue] = [await owned(startFaultProxy(far.uri)), uniqueName('work')];
    const connector = { uri: toEach(proxy), duplex, staticallyIncludedDestinations: queue };
    const onFar = await clientOf(far);
    return {
      proxy,
      queue,
      near: await bundled({ networkConnectors: [connector] }),
      arrived: () => browse(onFar, queue),
    };
  }

  it.each([false, true])('keeps a message that later confirmed ones have overtaken (duplex=%s)', async (duplex) => {
    const { proxy, queue, near, arrived } = await setUp(duplex);
    const isHeldUp = (frame) => frame.kind === 'Message' && frame.content && decodeText(frame.content) === '1';
    await until(() => proxy.links.length > 0);
    const [first] = proxy.links;
    proxy.onFrame(({ link, decode }) => (link === first && isHeldUp(decode()) ? 'drop' : undefined));
    await near.mq.sendAll(queue, labelled(5));
    await eventually(() => browse(near.mq, queue)).toEqual(['1']);
    first.cut();
    await eventually(arrived).toEqual(['0', '2', '3', '4', '1']);
  });

  it.each([false, true])('repeats what was not confirmed, over a half-open link (duplex=%s)', async (duplex) => {
    const { proxy, queue, near, arrived } = await setUp(duplex);
    await near.mq.send(queue, 'first');
    await until(() => near.depth(queue) === 0);
    const [link] = proxy.links;
    link.drop('toClient');
    await near.mq.sendAll(queue, labelled(5));
    await eventually(arrived).toEqual(['first', ...labelled(5)]);
    expect(near.depth(queue)).toBe(5);
    link.cutClientSide();
    await until(() => near.depth(queue) === 0);
    expect(await arrived()).toEqual(['first', ...labelled(5)]);
  });
}

describe('a failing link to a bundled broker', () => defineLinkFaults('bundled'));
describeWithActiveMq('a failing link to ActiveMQ', () => defineLinkFaults('ActiveMQ'));

describeWithActiveMq("ActiveMQ's bridge", () => {
  it('replaces its own half-open link, and its repeats are dropped', async () => {
    const far = await bundled();
    const proxy = await owned(startFaultProxy(far.uri));
    const xml = connectorsXml({ uri: toEach(proxy), duplex: true, staticallyIncludedDestinations: ['queue://work'] });
    const near = await owned(createNode('ActiveMQ', { xml, persistent: false }));
    await near.start();
    const onNear = await clientOf(near);
    await until(() => far.consumers('work') === 1);
    const [link] = proxy.links;
    link.drop('toClient');
    await onNear.sendAll('work', labelled(5));
    await until(() => far.depth('work') === 5);
    link.cutClientSide();
    await eventually(() => browse(onNear, 'work')).toEqual([]);
    expect([far.depth('work'), proxy.linkCount]).toEqual([5, 2]);
  });
});

describe('a bridge', () => {
  it('gives nothing back to the queue that has crossed when the demand ends', async () => {
    const { a, b, proxy } = await bridged();
    // The advisory of the consumer's leaving overtakes the confirmations, as it does when a disk is slow.
    proxy.onFrame(({ decode }) => (decode().kind === 'Response' ? 'drop' : undefined));
    const far = await subscribe(b.mq, 'work');
    await a.mq.sendAll('work', labelled(3));
    await until(() => far.bodies.length === 3);
    await far.close();
    await subscribe(b.mq, 'marker');
    await until(() => a.consumers('marker') === 1);
    const near = await subscribe(a.mq, 'work');
    await a.mq.sendAll('work', ['later', 'still later']);
    await eventually(() => near.bodies).toEqual(['later', 'still later']);
  });

  it('does not count its own failures as redeliveries', async () => {
    const { a, b, proxy } = await bridged(PUSH);
    const counters = [];
    proxy.onFrame(({ decode }) => {
      const { kind, redeliveryCounter } = decode();
      return kind === 'Message' && counters.push(redeliveryCounter) < 4 ? 'cut' : undefined;
    });
    await a.mq.send('work', 'one');
    await until(() => b.depth('work') === 1);
    expect(counters).toEqual([0, 0, 0, 0]);
  });

  it('keeps what a full broker refuses, forwards other queues meanwhile, and tries again', async () => {
    const policies = [{ destinations: 'work', memoryLimit: 2000, sendFailIfNoSpace: true }];
    const { a, b, proxy } = await bridged({ staticallyIncludedDestinations: 'work,other' }, {}, { policies });
    await a.mq.sendAll('work', labelled(5));
    await eventually(() => a.warnings).toEqual([expect.stringContaining('was refused a send to queue://work')]);
    await a.mq.send('other', 'passes');
    await until(() => b.depth('other') === 1);
    const { bodies } = await subscribe(b.mq, 'work');
    await eventually(() => [...bodies].sort()).toEqual(labelled(5));
    expect(proxy.linkCount).toBe(1);
  });

  it('dead-letters a message that is too large for the link, and goes on', async () => {
    const { a, b } = await bridged(PUSH, {}, { listen: ['tcp://127.0.0.1:0?wireFormat.maxFrameSize=10000'] });
    await a.mq.sendAll('work', ['x'.repeat(20_000), 'small']);
    await eventually(() => browse(b.mq, 'work')).toEqual(['small']);
    const { properties } = await a.mq.receive('ActiveMQ.DLQ');
    expect(properties.dlqDeliveryFailureCause).toContain('maxFrameSize');
  });

  it('leaves a dead letter that is too large for the link where it is', async () => {
    const listen = ['tcp://127.0.0.1:0?wireFormat.maxFrameSize=10000'];
    const { a, b } = await bridged({ staticallyIncludedDestinations: '>' }, {}, { listen });
    await a.mq.send('work', 'x'.repeat(20_000));
    await until(() => a.enqueued('ActiveMQ.DLQ') === 1);
    await a.mq.send('ActiveMQ.DLQ', 'small', { properties: { dlqDeliveryFailureCause: 'another' } });
    await until(() => b.depth('ActiveMQ.DLQ') === 1);
    await until(() => a.depth('ActiveMQ.DLQ') <= 1);
    expect((await browse(a.mq, 'ActiveMQ.DLQ')).map(({ length }) => length)).toEqual([20_000]);
  });

  it('forwards a delayed message once it is due, without delaying it again', async () => {
    const { a, b, crossed } = await bridged(PUSH);
    await a.mq.send('work', 'delayed', { delay: 20 });
    await until(() => b.depth('work') === 1);
    expect(crossed[0].marshalledProperties.includes('scheduledJobId')).toBe(true);
  });
});

describe("a connector's address", () => {
  it('masterslave: uses the first that answers, past a mute one, and one at a time', async () => {
    const [mute, first, second] = [await owned(startMuteListener()), await bundled(), await bundled()];
    const uri = `masterslave:(${mute.uri}?connectionTimeout=50,${first.uri},${second.uri})?${QUICKLY}`;
    const a = await bundled({ networkConnectors: [{ uri, ...PUSH }] });
    await a.mq.sendAll('work', labelled(4));
    await eventually(() => [a.depth('work'), first.depth('work'), second.depth('work')]).toEqual([0, 4, 0]);
    await first.mq.close();
    await first.broker.kill();
    await a.mq.send('work', 'next');
    await eventually(() => second.depth('work')).toBe(1);
  });

  it('follows the brokers behind a name, and stops dialling one that has left it', async () => {
    const [first, second] = [await bundled(), await bundled()];
    const proxy = await owned(startFaultProxy(first.uri));
    const record = ({ uri }) => [{ target: 'host.test', port: Number(new URL(uri).port) }];
    const dns = await owned(startDnsServer({ 'SRV mq.test': record(proxy), 'A host.test': ['127.0.0.1'] }));
    const uri = `discovery:(dns+srv://mq.test?refreshInterval=20)?${QUICKLY}`;
    const a = await bundled({ networkConnectors: [{ uri, ...PUSH }] });
    await until(() => a.consumers('work') === 1);
    dns.records['SRV mq.test'] = record(second);
    await until(() => a.consumers('work') === 2);
    proxy.links[0].cut();
    const questions = dns.questions;
    await until(() => dns.questions > questions + 30);
    expect([proxy.linkCount, a.consumers('work')]).toEqual([1, 1]);
  });

  it('takes reconnect options from a multicast address', () => {
    const { policy } = parseConnectorAddress('multicast://default?initialReconnectDelay=7&maxReconnectAttempts=3');
    expect(policy).toMatchObject({ initialReconnectDelay: 7, maxReconnectAttempts: 3, maxReconnectDelay: 30_000 });
  });

  it('gives a broker up after maxReconnectAttempts, and never at 0', async () => {
    const proxies = await Promise.all([0, 1].map(async () => owned(startFaultProxy((await freeAddress()).uri))));
    const connector = (proxy, attempts) => ({
      uri: `static:(${proxy.uri})?initialReconnectDelay=2&useExponentialBackOff=false&maxReconnectAttempts=${attempts}`,
    });
    for (const proxy of proxies) proxy.refuse();
    const a = await bundled({ networkConnectors: [connector(proxies[0], 2), connector(proxies[1], 0)] });
    await until(() => proxies[1].refusedCount > 30);
    expect(proxies[0].refusedCount).toBe(3);
    expect(a.warnings).toContainEqual(expect.stringContaining('gives up (maxReconnectAttempts=2)'));
  });

  it.each([
    [0, []],
    [60_000, [expect.stringContaining('gives up')]],
  ])('counts a bridge as a failed attempt if it ends within minConnectTime=%i', async (time, warnings) => {
    const proxy = await owned(startFaultProxy((await bundled()).uri));
    proxy.onFrame(({ decode }) => (decode().kind === 'ConnectionInfo' && proxy.linkCount < 5 ? 'cut' : undefined));
    const uri = `static:(${proxy.uri})?maxReconnectAttempts=1&minConnectTime=${time}`;
    const a = await bundled({ networkConnectors: [{ uri }] });
    await until(() => proxy.linkCount === 5 || a.warnings.length > 0);
    expect(a.warnings).toEqual(warnings);
  });

  it('stops at once in the middle of a back-off or a handshake', async () => {
    const [mute, absent] = [await owned(startMuteListener()), await freeAddress()];
    const uri = `static:(${mute.uri},${absent.uri})?initialReconnectDelay=600000&maxReconnectDelay=600000`;
    const broker = await startBroker({ networkConnectors: [{ uri }] });
    await until(() => mute.sockets.length > 0);
    await expect(broker.stop()).resolves.toBeUndefined();
  });

  it('names the options that only a client has use for', async () => {
    const uri = `static:(failover:(${(await bundled()).uri})?backup=true&updateURIsSupported=false&timeout=5)`;
    const { warnings } = await bundled({ networkConnectors: [{ uri }] });
    expect(warnings).toEqual(['The network connector NC has no use for these options: backup, timeout']);
  });

  it.each([
    ['static:(vm://other)', 'INVALID_CONFIG', 'vm:'],
    ['fanout:(tcp://127.0.0.1:1)', 'INVALID_CONFIG', 'fanout:'],
    ['masterslave:(multicast://default)', 'INVALID_CONFIG', 'multicast:'],
    ['static:(tcp://127.0.0.1:1)?maxReconectDelay=5', 'INVALID_URI', 'maxReconectDelay'],
  ])('refuses %s', async (uri, code, part) => {
    const start = startBroker({ networkConnectors: [{ uri }] });
    await expect(start).rejects.toMatchObject({ code, message: expect.stringContaining(part) });
  });
});
