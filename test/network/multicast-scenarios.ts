// Run by multicast.test.ts, each in a network namespace of its own. A scenario that returns has passed.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { announce } from '@steadywire/transports';
import { parseMulticastUri } from '@steadywire/uri';
import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { Child, runScript, startActiveMq, until } from '../support/index.ts';
import { connectorsXml } from './nodes.ts';

assert.deepEqual(Object.keys(networkInterfaces()), ['lo'], 'multicast must not leave the machine');

/** Greets its group until stdin ends, and prints the first greeting from each peer and each job that it gets. */
const PEER = `
import { connect } from 'steadywire';
const { URI, NAME, WORKS } = process.env;
const mq = await connect(URI);
const heard = new Set();
await mq.consume('topic://hello', (message) => {
  if (heard.size < heard.add(message.text()).size) console.log(message.text());
});
await mq.send('jobs', 'job of ' + NAME);
if (WORKS) await mq.consume('jobs', (message) => console.log(message.text()));
const timer = setInterval(() => mq.send('topic://hello', 'hello from ' + NAME), 50);
process.stdin.resume().on('end', () => {
  clearInterval(timer);
  mq.close();
});`;

/** The addresses that TCP sockets listen on in this namespace, as the kernel writes them. */
function listeningAddresses() {
  const rows = readFileSync('/proc/self/net/tcp', 'utf8').split('\n');
  return rows.map((row) => row.trim().split(/[\s:]+/)).flatMap((fields) => (fields[5] === '0A' ? fields[1] : []));
}

async function ip(...args) {
  const { code, stderr } = await new Child('ip', args, { env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` } }).exited;
  assert.equal(code, 0, stderr);
}

const SCENARIOS = {
  async peers() {
    const start = (URI, NAME, WORKS = '') => runScript(PEER, { env: { URI, NAME, WORKS } });
    const stranger = start('peer://group2', 'd', 'yes');
    await stranger.waitForLines(2);
    const group = [start('peer://group1', 'a', 'yes'), start('peer://group1/b', 'b'), start('peer://group1', 'c')];
    const greetings = ['hello from a', 'hello from b', 'hello from c'];
    const expected = [[...greetings, 'job of a', 'job of b', 'job of c'], greetings, greetings];
    await Promise.all(group.map((peer, index) => peer.waitForLines(expected[index].length)));
    expected.push(['hello from d', 'job of d']);
    for (const [index, peer] of [...group, stranger].entries()) {
      peer.process.stdin.end();
      const { code, lines, stderr } = await peer.exited;
      assert.deepEqual({ code, lines: lines.sort() }, { code: 0, lines: expected[index] }, stderr);
    }
  },

  async handover() {
    await using worker = await connect('peer://group/worker');
    let count = 0;
    await worker.consume('jobs', () => void count++);
    const visitor = await connect('peer://group/visitor');
    await visitor.sendAll('jobs', Array(5000).fill('job'));
    await visitor.close();
    await until(() => count === 5000);
  },

  async reach() {
    // An address that is not of the loopback range stands for another machine, and no route to the group exists.
    await ip('address', 'add', '192.0.2.1/32', 'dev', 'lo');
    await ip('route', 'del', '224.0.0.0/4');
    await ip('link', 'set', 'lo', 'multicast', 'off');
    const group = parseMulticastUri('multicast://default?group=local&interface=127.0.0.1&keepAliveInterval=20');
    const calls = { '192.0.2.1': 0, '127.0.0.1': 0 };
    const bait = async (host) => {
      const server = createServer((socket) => socket.destroy() && calls[host]++).unref();
      await once(server.listen(0, host), 'listening');
      const announcement = await announce(group, `tcp://${host}:${server.address().port}`, assert.ifError);
      return { [Symbol.asyncDispose]: () => announcement.close().finally(() => server.close()) };
    };
    {
      await using _peer = await connect('peer://local');
      assert.deepEqual(listeningAddresses(), ['0100007F']);
      await using _elsewhere = await bait('192.0.2.1');
      await using _here = await bait('127.0.0.1');
      await until(() => calls['127.0.0.1'] >= 4);
      assert.equal(calls['192.0.2.1'], 0);
    }
    await ip('link', 'set', 'lo', 'multicast', 'on');
    await ip('route', 'add', '224.0.0.0/4', 'dev', 'lo');
    await using _peer = await connect('peer://local?network=true');
    assert.ok(listeningAddresses().includes('00000000'));
    await using _elsewhere = await bait('192.0.2.1');
    await until(() => calls['192.0.2.1'] > 0);
  },

  async ActiveMQ() {
    const uri = 'multicast://default?group=shop&initialReconnectDelay=50';
    // Java looks for an interface other than the loopback unless it is told.
    const forJava = `${uri}&joinNetworkInterface=lo&networkInterface=lo`;
    const xml = connectorsXml({ uri: forJava });
    await using real = await startActiveMq({ persistent: false, xml, connectorAttributes: { discoveryUri: forJava } });
    const listen = [{ uri: 'tcp://127.0.0.1:0', discoveryUri: uri }];
    await using ours = await startBroker({ name: 'ours', listen, networkConnectors: [{ uri }] });
    await using onReal = await connect(real.uri);
    await using onOurs = await connect(ours.uri);
    await Promise.all([onReal.send('to-ours', 'one'), onOurs.send('to-real', 'two')]);
    assert.equal((await onOurs.receive('to-ours')).text(), 'one');
    assert.equal((await onReal.receive('to-real')).text(), 'two');
  },
};

await SCENARIOS[process.argv[2]]();
console.log('passed');
