// Run by multicast.test.ts, each in a network namespace of its own. A scenario that returns has passed.
import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import { announce, discover } from '@steadywire/transports';
import { parseMulticastUri } from '@steadywire/uri';
import { connect, createClient } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { portOf, startActiveMq, startJavaPeer, until } from '../support/index.ts';

assert.deepEqual(Object.keys(networkInterfaces()), ['lo'], 'multicast must not leave the machine');

const GROUP = 'multicast://default?group=shop';
// Java looks for an interface other than the loopback unless it is told.
const JAVA_GROUP = `${GROUP}&joinNetworkInterface=lo&networkInterface=lo`;
const ours = (discoveryUri = GROUP) => startBroker({ listen: [{ uri: 'tcp://127.0.0.1:0', discoveryUri }] });
const real = () => startActiveMq({ persistent: false, connectorAttributes: { discoveryUri: JAVA_GROUP } });

function follow(uri, requireTls = false) {
  const stop = new AbortController();
  const seen = { ports: [], warnings: [], [Symbol.dispose]: () => stop.abort() };
  discover([parseMulticastUri(uri)], {
    signal: stop.signal,
    requireTls,
    onChange: (found) => Object.assign(seen, { ports: found.map(({ node }) => node.port) }),
    onWarning: (warning) => seen.warnings.push(warning.message),
  });
  return seen;
}

/** Sends these datagrams to the default address over and over. */
function repeat(datagrams) {
  const socket = createSocket('udp4');
  const timer = setInterval(() => {
    for (const datagram of datagrams) socket.send(datagram, 6155, '239.255.2.3');
  }, 20);
  return {
    [Symbol.dispose]() {
      clearInterval(timer);
      socket.close();
    },
  };
}

const alive = (address, group = 'shop') => `${group}.ActiveMQ-4.alive.%localhost%${address}`;

const NOISE = [
  '',
  Buffer.from([0xff, 0, 0xfe]),
  'shop.ActiveMQ-4.',
  'shop.ActiveMQ-4.alive.%',
  'shop.ActiveMQ-4.alive.%localhost%',
  'shop.ActiveMQ-4.unwell.%localhost%tcp://127.0.0.1:1',
  alive('tcp://127.0.0.1:2', 'other'),
  alive('tcp://127.0.0.1:3', 'shop.ActiveMQ-4.shop'),
  alive('stomp://127.0.0.1:4'),
  alive('vm://inside?broker.dataDirectory=data'),
  alive('failover:(tcp://127.0.0.1:5)?updateURIsURL=list'),
  alive('tcp://127.0.0.1:99999'),
  alive(`tcp://127.0.0.1:6?${'x'.repeat(9000)}`),
];

const SCENARIOS = {
  async 'real brokers'() {
    using _noise = repeat(NOISE);
    using seen = follow(GROUP);
    const traced = [];
    const logger = { debug: ({ frame }) => frame && traced.push(frame.kind), info() {}, warn() {}, error() {} };
    // A back-off this long is only got past by being woken.
    const uri = `discovery:(${GROUP})?initialReconnectDelay=600000&maxReconnectDelay=600000&discovered.trace=true`;
    await using first = createClient(uri, { logger });
    await using second = createClient(uri);
    const bothAt = ({ port }) =>
      until(() => [first, second].every(({ status }) => status.state === 'connected' && portOf(status.uri) === port));
    await once(first, 'retrying');

    await using a = await real();
    await bothAt(a);
    await until(() => seen.ports.length > 0);
    assert.deepEqual(seen.ports, [a.port]);
    assert(traced.includes('ConnectionInfo'), 'discovered.trace was not applied');

    await using b = await real();
    await until(() => seen.ports.length === 2);
    await a.kill();
    await bothAt(b);
    await until(() => seen.ports.length === 1);
    await using moved = await real();
    await until(() => seen.ports.length === 2);
    assert.deepEqual(seen.ports, [b.port, moved.port].sort());
    using patient = follow(`${GROUP}&keepAliveInterval=600000`);
    await until(() => patient.ports.length === 2);
    await b.stop();
    await until(() => patient.ports.length === 1);
    await bothAt(moved);
    await first.send('work', 'found');
    assert.equal((await second.receive('work')).text(), 'found');
  },

  async 'Java client'() {
    await using broker = await ours();
    await using java = await startJavaPeer();
    const connection = await java.connect(`discovery:(${JAVA_GROUP})`);
    await (await connection.session()).send('queue://work', 'from Java');
    await using mq = await connect(broker.uri);
    assert.equal((await mq.receive('work')).text(), 'from Java');
  },

  async fanout() {
    const brokers = await Promise.all([ours(), ours(), ours()]);
    const depths = () => brokers.map((broker) => broker.stats().destinations['queue://work']?.depth);
    const mq = createClient(`fanout:(${GROUP})?fanOutQueues=true`).on('warning', () => {});
    await mq.ready();
    await until(() => mq.status.members.length === 3);
    await mq.send('work', 1);
    await until(() => depths().join() === '1,1,1');

    const { uri } = brokers[2];
    await brokers[2].stop();
    await until(() => mq.status.members.some(({ state }) => state === 'unlisted'));
    await mq.sendAll('work', [2, 3]);
    brokers[2] = await startBroker({ listen: [{ uri, discoveryUri: GROUP }] });
    await until(() => depths().join() === '3,3,2');
    await mq.close();
    await Promise.all(brokers.map((broker) => broker.stop()));
  },

  async limits() {
    const options = { timeout: 200 };
    await assert.rejects(connect(`discovery:(${GROUP}&networkInterface=lo)`, options), /group "shop".* interface lo/);
    using missing = follow(`${GROUP}&joinNetworkInterface=none0`);
    await until(() => missing.warnings.length > 0);
    assert.match(missing.warnings[0], /no interface named none0/);

    using secure = follow(GROUP, true);
    using all = follow(GROUP);
    using elsewhere = follow('multicast://239.1.2.3:6155?group=shop&interface=127.0.0.1');
    const flood = Array.from({ length: 100 }, (_, index) => alive(`tcp://127.0.0.1:${index + 10}`));
    using _flood = repeat([...flood, alive('ssl://127.0.0.1:9')]);
    const other = parseMulticastUri('multicast://239.1.2.3:6155?group=shop&interface=127.0.0.1');
    const announcement = await announce(other, 'tcp://127.0.0.1:8', assert.fail);
    await until(() => secure.ports.length > 0 && elsewhere.ports.length > 0 && all.ports.length >= 64);
    assert.deepEqual([secure.ports, elsewhere.ports, all.ports.length], [[9], [8], 64]);
    await announcement.close();
  },
};

await SCENARIOS[process.argv[2]]();
console.log('passed');
