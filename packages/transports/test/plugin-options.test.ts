import { describe, expect, it } from 'vitest';
import { SendQueue } from '../src/index.ts';
import { pending, useFakeClock } from './fixtures.ts';
import { layered, quiet, stackOf } from './scripted-peer.ts';

const LIMIT = 'nested.wireFormat.maxFrameSize';

useFakeClock();

describe('options around a plug-in', () => {
  it.each([
    ['a stream', `failover:(pipe://a)?${LIMIT}=4096`, 'not-sent'],
    ['a stream in an inner composite', `failover:(failover:(pipe://a))?${LIMIT}=4096`, 'not-sent'],
    ['a stream in a fanout', `fanout:(pipe://a)?${LIMIT}=4096`, 'not-sent'],
    ['what a layer builds', `failover:(${layered('pipe://a')})?${LIMIT}=4096`, 'not-sent'],
    ['a composite that a layer builds', `failover:(${layered('failover:(pipe://a)')})?${LIMIT}=4096`, 'not-sent'],
    [
      'one that has no value of its own',
      `failover:(${layered(`failover:(pipe://a)?${LIMIT}=65536`)})?${LIMIT}=4096`,
      'confirmed',
    ],
  ])('nested.* reaches %s', async (_, uri, outcome) => {
    const [{ transport }, queue] = [stackOf(uri), new SendQueue()];
    const sends = [pending(1, { bytes: 8192 }), pending(2)];
    for (const send of sends) queue.add(send);
    transport.takeFrom(queue);
    await transport.connect();
    await quiet();
    expect(sends.flatMap(({ outcomes }) => outcomes)).toEqual([outcome, 'confirmed']);
  });

  it.each([
    ['pipe://a?jms.clientID=x', 'jms.clientID'],
    ['failover:(pipe://a?nms.prefetchPolicy.all=1)', 'jms.prefetchPolicy.all'],
    ['failover:(failover:(pipe://a)?maxCacheSize=4096)', 'maxCacheSize'],
    ['tcp://admin:secret@127.0.0.1:1', 'jms.userName, jms.password'],
  ])('build refuses %s by name, and a failover does not try again', async (uri, names) => {
    const { transport, peer } = stackOf(`failover:(${layered(uri)})`);
    const error = await transport.connect().catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'UNSUPPORTED', message: expect.stringContaining(names) });
    expect([error.message.includes('secret'), peer.links.size]).toEqual([false, 0]);
  });
});
