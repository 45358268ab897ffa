// Records packages/openwire/test/fixtures/frames.txt from the official Java client and real ActiveMQ:
//   npx tsx test/record-frames.ts
// Frames are picked by their type code alone, so our codec has no say in what it is tested against.
import assert from 'node:assert';
import { EventEmitter, once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type ProxyFrame, startFaultProxy } from '@steadywire/testing';
import { BODIES, HEADERS, MORE_BODIES, PROPERTIES } from '../packages/openwire/test/fixtures/samples.ts';
import { ROOT, startActiveMq, startJavaPeer, typed } from './support/index.ts';

const LOOSE = 'wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false&wireFormat.stackTraceEnabled=false';
const MESSAGE_TYPES = { none: 23, bytes: 24, map: 25, object: 26, stream: 27, text: 28 };
// The handshake would otherwise describe the machine that recorded it.
const jvmFlags = ['-Dos.name=any', '-Dos.version=0', '-Dos.arch=any'];

await using broker = await startActiveMq({
  version: '5.17',
  name: 'recorded',
  persistent: false,
  brokerAttributes: { brokerId: 'recorded-id' },
  xml: `<destinationPolicy><policyMap><policyEntries>
          <policyEntry queue="pulled" queuePrefetch="0"/>
        </policyEntries></policyMap></destinationPolicy>`,
  jvmFlags,
});
await using peer = await startJavaPeer({ version: '5.17', jvmFlags });
await using proxy = await startFaultProxy(broker.uri);

const arrivals = new EventEmitter();
let seen: ProxyFrame[] = [];
proxy.onFrame((frame) => {
  seen.push(frame);
  arrivals.emit('frame');
});

const lines = ['# A name, then one frame in hex, from ActiveMQ and its Java client. Written by test/record-frames.ts.'];

/** Runs `act`, and keeps the first frame of each type that follows. Names that start with `broker-` are the broker's. */
async function record<T>(act: () => Promise<T>, wanted: Record<string, number>): Promise<T> {
  seen = [];
  const result = await act();
  for (const [name, type] of Object.entries(wanted)) {
    const direction = name.startsWith('broker-') ? 'toClient' : 'toBroker';
    const find = () => seen.find((frame) => frame.type === type && frame.direction === direction);
    const signal = AbortSignal.timeout(10_000);
    while (!find()) await once(arrivals, 'frame', { signal }).catch(() => assert.fail(`No frame came for ${name}`));
    lines.push(`${name} ${find()?.bytes.toString('hex')}`);
  }
  return result;
}

function connect(options = '') {
  const url = `${proxy.uri}?${LOOSE}&jms.connectionIDPrefix=ID:java&jms.watchTopicAdvisories=false${options}`;
  return peer.connect(url, { username: 'user', password: 'secret', clientId: `client-${proxy.linkCount + 1}` });
}

const connection = await record(() => connect('&jms.producerWindowSize=65536'), {
  'wire-format': 1,
  'broker-wire-format': 1,
  'broker-info': 2,
  connection: 3,
  'broker-connection-control': 18,
  'broker-response': 30,
});
const session = await record(() => connection.session(), { session: 4 });

const everything = { ...HEADERS, ttl: 600_000, replyTo: 'topic://replies', properties: PROPERTIES };
await record(() => session.send('orders', 'x', everything), { producer: 6, headers: 28 });
await record(() => session.send('topic://prices', 'x', { persistent: false }), { 'broker-producer-ack': 19 });
const bigString = { properties: { big: typed('string', 'x'.repeat(8191)) } };
await record(() => session.send('bodies', 'x', bigString), { 'big-property': 28 });

const compressing = await (await connect('&jms.useCompression=true')).session();
for (const [name, body] of Object.entries({ ...BODIES, ...MORE_BODIES })) {
  const type = MESSAGE_TYPES[body.type];
  await record(() => session.send('bodies', body), { [`body-${name}`]: type });
  if (name in BODIES) await record(() => compressing.send('bodies', body), { [`compressed-${name}`]: type });
}

const consume = async () => (await session.consumer('orders', { selector: 'int > 0' })).receive();
await record(consume, { consumer: 5, 'broker-dispatch': 21, ack: 22 });
const pulling = await record(() => session.consumer('pulled'), { 'broker-consumer-control': 17 });
await record(() => pulling.receive(50), { pull: 20, 'broker-dispatch-null': 21 });
await record(() => pulling.close(), { remove: 12 });

await (
  await record(() => session.consumer('topic://prices', { durable: 'kept', noLocal: true }), { durable: 5 })
).close();
await record(() => session.unsubscribe('kept'), { unsubscribe: 9 });
await record(() => session.unsubscribe('kept').catch(() => {}), { 'broker-exception': 31 });

const transacted = await connection.session('transacted');
await record(() => transacted.send('work', 'x'), { begin: 7, transacted: 28 });
await record(() => transacted.commit(), { commit: 7 });
await transacted.send('work', 'x');
// A round trip, so that the second begin has passed before the rollback is recorded.
await transacted.consumer('work');
await record(() => transacted.rollback(), { rollback: 7 });

const advisories = await compressing.consumer('topic://ActiveMQ.Advisory.TempQueue');
const temporary = await record(() => session.createTemporary(), { destination: 8, 'broker-advisory': 21 });
await advisories.close();
// Makes the producer while it can, so that the later send fails with nobody waiting for the answer.
await compressing.send(temporary, 'x');
await session.deleteTemporary(temporary);
const sendToDeleted = () => compressing.send(temporary, 'x', { persistent: false });
await record(sendToDeleted, { 'broker-connection-error': 16 });
await record(() => connection.close(), { shutdown: 11 });

const idle = '&wireFormat.maxInactivityDuration=3000&wireFormat.maxInactivityDurationInitalDelay=1000';
await record(() => connect(idle), { 'keep-alive': 10 });

await compressing.consumer('demand');
const bridge = `<networkConnector name="bridge" duplex="true" uri="static:(${proxy.uri}?${LOOSE.replaceAll('&', '&amp;')})"/>`;
const far = { name: 'far', persistent: false, brokerAttributes: { brokerId: 'far-id' }, jvmFlags };
await using _far = await record(
  () => startActiveMq({ ...far, xml: `<networkConnectors>${bridge}</networkConnectors>` }),
  {
    'bridge-info': 2,
    'bridge-consumer': 5,
    'broker-bridge-advisory': 23,
  },
);

writeFileSync(join(ROOT, 'packages/openwire/test/fixtures/frames.txt'), `${lines.join('\n')}\n`);
