import { connect as connectSocket } from 'node:net';
import { connect, createClient } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { describe, expect, it } from 'vitest';
import { until } from '../fanout/sites.ts';
import { claimPort, owned, runNode } from '../support/vitest.ts';

const twoBrokers = () => Promise.all([owned(startBroker()), owned(startBroker())]);

/** A plug-in whose list the test sets. */
function registry(first = []) {
  const agent = {
    calls: 0,
    discover(uri, observer) {
      Object.assign(agent, { calls: agent.calls + 1, uri, ...observer });
      observer.update(first);
    },
  };
  return agent;
}

describe('fixed lists as agents', () => {
  it.each(['static:(A,B))?randomize=false', 'masterslave:(A,B))'])('fails over in discovery:(%s', async (list) => {
    const [a, b] = await twoBrokers();
    const mq = await owned(connect(`discovery:(${list.replace('A,B', `${a.uri},${b.uri}`)}`));
    expect(mq.status.uri).toBe(a.uri);
    await a.kill();
    await mq.send('work', 1);
    expect(mq.status.uri).toBe(b.uri);
  });

  it("obeys discovery's own limit on attempts", async () => {
    const broker = await owned(startBroker());
    const mq = await owned(connect(`discovery:(static:(${broker.uri}))?maxReconnectAttempts=2`));
    const failure = new Promise((resolve) => mq.on('error', resolve));
    await broker.kill();
    expect((await failure).message).toContain('Gave up after 2 attempts');
  });

  it('counts masterslave as one member of a fanout', async () => {
    const [a, b] = await twoBrokers();
    const mq = await owned(connect(`fanout:(masterslave:(${a.uri},${b.uri}))?fanOutQueues=true`));
    mq.on('warning', () => {});
    await a.kill();
    await mq.send('work', 1);
    expect(mq.status).toMatchObject({ uri: b.uri, members: [{ state: 'connected' }] });
  });
});

describe('plug-ins', () => {
  it('wakes a waiting client when its agent finds a broker, and stops the agent at close', async () => {
    const [agent, broker] = [registry([`tcp://127.0.0.1:${await claimPort()}`]), await owned(startBroker())];
    const uri = 'discovery:(registry://orders?zone=a)?initialReconnectDelay=600000&maxReconnectDelay=600000';
    const mq = owned(createClient(uri, { plugins: { registry: agent } }));
    await new Promise((resolve) => mq.once('retrying', resolve));
    agent.update([broker.uri]);
    await mq.ready();
    expect(agent.uri).toMatchObject({ target: 'orders', options: { zone: 'a' } });
    await mq.close();
    expect([agent.calls, agent.signal.aborted]).toEqual([1, true]);
  });

  it('takes from an agent neither a local scheme nor, with TLS settings, a plain address', async () => {
    const broker = await owned(startBroker());
    const plugins = { registry: registry(['vm://inside', broker.uri]) };
    const mq = owned(createClient('discovery:(registry://x)?maxReconnectAttempts=1', { plugins, tls: {} }));
    const warnings = [];
    mq.on('warning', ({ message }) => warnings.push(message));
    await expect(mq.ready()).rejects.toThrow('No broker found in registry://x');
    expect(warnings).toEqual([expect.stringContaining('"vm"'), expect.stringContaining('cannot drop TLS')]);
  });

  it('reports an agent that throws, and starts it again', async () => {
    const broker = await owned(startBroker());
    const outcomes = [() => null.brokers, () => [broker.uri]];
    const plugins = { flaky: { discover: async (_, { update }) => update(outcomes.shift()()) } };
    const mq = owned(createClient('discovery:(flaky://x)', { plugins }));
    const warning = new Promise((resolve) => mq.on('warning', resolve));
    await mq.ready();
    expect(await warning).toMatchObject({ code: 'DISCOVERY_FAILED', cause: expect.any(TypeError) });
  });

  it('lets a broker that is found later confirm what a fanout still has open', async () => {
    const [a, b] = await twoBrokers();
    const agent = registry([a.uri]);
    const mq = await owned(connect('fanout:(registry://x)?fanOutQueues=true', { plugins: { registry: agent } }));
    const sending = mq.send('work', 1);
    agent.update([b.uri]);
    await sending;
    for (const broker of [a, b]) expect(broker.stats().destinations['queue://work'].depth).toBe(1);
  });

  it('runs over a stream of its own, and under a layer of its own', async () => {
    const broker = await owned(startBroker());
    const [sockets, kinds] = [[], []];
    const port = {
      open({ target }) {
        sockets.push(connectSocket(Number(target), '127.0.0.1'));
        return sockets.at(-1);
      },
    };
    const spy = {
      createTransport: ({ target }, build) => build(`port://${target}`).on('response', ({ kind }) => kinds.push(kind)),
    };
    const mq = await owned(connect(`failover:(spy://${new URL(broker.uri).port})`, { plugins: { port, spy } }));
    sockets[0].destroy();
    await mq.send('work', 1);
    await until(() => kinds.includes('Message'));
    expect(sockets).toHaveLength(2);
  });

  it('refuses a plug-in of no known shape or with a built-in scheme, and an agent that stands alone', () => {
    expect(() => createClient('vm://a', { plugins: { vm: registry() } })).toThrow('built-in scheme vm');
    expect(() => createClient('x://a', { plugins: { x: {} } })).toThrow(/discover, open or createTransport/);
    expect(() => createClient('x://a', { plugins: { x: registry() } })).toThrow('write discovery:(x://...)');
  });

  it.each(['custom-agent', 'custom-transport'])('has a working example in %s.ts', async (name) => {
    const { code, lines, stderr } = await owned(runNode(`examples/${name}.ts`)).exited;
    expect({ code, stderr, last: lines.at(-1) }).toEqual({
      code: 0,
      stderr: '',
      last: expect.stringMatching(/^sent /),
    });
  });

  it('has a working example in audit-layer.ts', async () => {
    const { code, lines, stderr } = await owned(runNode('examples/audit-layer.ts')).exited;
    const id = lines[0]?.split(' ')[2];
    expect({ code, stderr, lines }).toEqual({
      code: 0,
      stderr: '',
      lines: [
        expect.stringMatching(/^confirmed queue:\/\/orders ID:/),
        `delivered queue://orders ${id}`,
        expect.stringMatching(/^committed queue:\/\/invoices ID:/),
      ],
    });
  });
});
