import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { beforeAll, describe, expect, it } from 'vitest';
import { planJolokia } from '../support/jolokia.ts';
import {
  browse,
  describeWithArtemis,
  eventually,
  failureOf,
  numbered,
  owned,
  ROOT,
  scratchDirectory,
  shared,
  sharedActiveMq,
  startActiveMq,
  startArtemis,
  texts,
  uniqueName,
} from '../support/vitest.ts';
import { commandsFor, printed } from './commands.ts';

const POLICY = '<policyEntry queue=">"/>';
const NO_RETRY = { redelivery: { maximumRedeliveries: 0 } };

const jsonLines = (records) => records.map((record) => JSON.stringify(record)).join('\n');

/** A broker with a real Jolokia agent in its JVM. */
function withJolokia(start) {
  return shared(async () => {
    const { jvmFlags, options, readyLine } = await planJolokia();
    const broker = await start(jvmFlags);
    await broker.waitForLog(readyLine);
    return Object.assign(broker, { jolokia: options });
  });
}

/** A consumer that takes messages and never acknowledges them. */
async function hold(uri, queue, count) {
  const client = await owned(connect(uri, { clientId: uniqueName('holder') }));
  let held = 0;
  await client.consume(queue, () => held++, { ack: 'manual' });
  await eventually(() => held).toBe(count);
  return client;
}

async function deadLetter(uri, queue, bodies, cause = 'no stock') {
  await using client = await connect(uri);
  await client.sendAll(queue, bodies);
  for (const _ of bodies) await (await client.receive(queue, NO_RETRY))?.nack(new Error(cause));
}

describeWithArtemis('on call', () => {
  const classic = withJolokia((jvmFlags) =>
    startActiveMq({
      jvmFlags,
      persistent: false,
      plugins: '<statisticsBrokerPlugin/>',
      policies: POLICY,
      brokerAttributes: { useJmx: true },
    }),
  );
  const bare = sharedActiveMq({ persistent: false, policies: POLICY });
  const artemis = withJolokia((jvmFlags) => startArtemis({ jvmFlags, persistent: false }));
  const bundled = shared(() => startBroker());
  const brokers = { classic, bare, artemis, bundled };
  const on = (name) => commandsFor(() => brokers[name].uri);

  describe('mq.stats', () => {
    it.each([
      ['classic', 'plugin'],
      ['classic', 'jolokia'],
      ['artemis', 'management'],
      ['artemis', 'jolokia'],
      ['bundled', 'plugin'],
      ['bare', 'advisories'],
    ])('reads %s through %s, and creates and counts nothing', async (name, source) => {
      const { uri } = brokers[name];
      const jolokia = source === 'jolokia' ? brokers[name].jolokia : undefined;
      const prefix = uniqueName('stats');
      const sender = await owned(connect(uri));
      await sender.sendAll(`${prefix}.a`, numbered(3));
      await sender.sendAll(`${prefix}.b`, numbered(2));
      await hold(uri, `${prefix}.b`, 2);
      const client = await owned(connect(uri));
      const known = (figures) => (source === 'advisories' ? { depth: null } : figures);
      const holder = {
        clientId: expect.stringMatching(/^holder/),
        active: true,
        inFlight: source === 'advisories' ? null : 2,
      };
      expect(await client.stats(`${prefix}.>`, { consumers: true, jolokia })).toMatchObject([
        {
          destination: `queue://${prefix}.a`,
          source,
          consumers: 0,
          subscriptions: [],
          ...known({ depth: 3, enqueued: 3, dequeued: 0, expired: 0 }),
        },
        {
          destination: `queue://${prefix}.b`,
          consumers: 1,
          subscriptions: [holder],
          ...known({ depth: 2, inFlight: 2 }),
        },
      ]);
      expect(await client.stats(`${prefix}.absent`, { jolokia })).toEqual([]);
      const names = (await client.stats(undefined, { jolokia })).map(({ destination }) => destination);
      expect(names.filter((each) => /statistics|management|absent|advisory/i.test(each))).toEqual([]);
      expect(client.status.counters).toMatchObject({ sent: 0, failed: 0, received: 0 });
    });

    it.each(['classic', 'artemis', 'bundled'])('shows an offline durable subscription on %s', async (name) => {
      const topic = `topic://${uniqueName('topic')}`;
      const client = await owned(connect(brokers[name].uri, { clientId: uniqueName('id') }));
      await (await client.consume(topic, () => {}, { durable: 'audit' })).close();
      await client.send(topic, 'kept');
      const [row] = await client.stats(topic, {
        consumers: true,
        jolokia: name === 'classic' ? classic.jolokia : undefined,
      });
      expect(row.subscriptions).toMatchObject([{ durable: expect.stringContaining('audit'), active: false, depth: 1 }]);
      expect(row.depth).toBe(1);
    });

    it('shows each broker of a fanout', async () => {
      const queue = await on('classic').filled(numbered(2));
      await (await owned(connect(bundled.uri))).send(queue, 'one');
      const client = await owned(connect(`fanout:(static:(${classic.uri},${bundled.uri}))`));
      const rows = await client.stats(queue);
      expect(Object.fromEntries(rows.map(({ broker, depth }) => [broker, depth]))).toEqual({
        [classic.name]: 2,
        localhost: 1,
      });
    });

    it('tells apart the brokers of a fanout that share a name', async () => {
      const twins = [await owned(startBroker()), await owned(startBroker())];
      for (const [index, { uri }] of twins.entries())
        await (await owned(connect(uri))).sendAll('q', numbered(index + 1));
      const client = await owned(connect(`fanout:(static:(${twins.map(({ uri }) => uri)}))`));
      expect(Object.fromEntries((await client.stats('q')).map(({ broker, depth }) => [broker, depth]))).toEqual({
        [`localhost at ${twins[0].uri}`]: 1,
        [`localhost at ${twins[1].uri}`]: 2,
      });
    });

    it('names a wrong Jolokia login, and keeps it out of the error', async () => {
      const jolokia = classic.jolokia.url.replace('//', '//console:hunter2@');
      const { code, lines, stderr } = await on('classic').stat(['--jolokia', jolokia]).exited;
      expect([code, lines, stderr]).toEqual([3, [], expect.stringContaining('HTTP 401')]);
      expect(stderr).not.toContain('hunter2');
    });
  });

  describe('mq-stat', () => {
    it('sets its status by --max-depth, and never passes a depth that it does not know', async () => {
      const queue = await on('classic').filled(numbered(3));
      const runs = [
        ['classic', '3'],
        ['classic', '2'],
      ].map(([name, depth]) => on(name).stat([queue, '--max-depth', depth]).exited);
      expect((await Promise.all(runs)).map(({ code }) => code)).toEqual([0, 5]);
      const unknown = await on('bare').stat([await on('bare').filled(['a']), '--max-depth', '9']).exited;
      expect([unknown.code, unknown.stderr]).toEqual([1, expect.stringContaining('<statisticsBrokerPlugin/>')]);
    });

    it('watches a queue grow unattended, through a failover, with its name as text', async () => {
      const [first, second] = [
        await owned(startBroker({ name: 'first' })),
        await owned(startBroker({ name: 'second' })),
      ];
      const [sender, queue] = [await owned(connect(first.uri)), 'a\x1b[2Jb'];
      await sender.send(queue, '1');
      await (await owned(connect(second.uri))).send('elsewhere', '1');
      const watcher = commandsFor(() => `failover:(${first.uri},${second.uri})?randomize=false`).stat([
        '--watch',
        '-i',
        '50ms',
      ]);
      await watcher.waitForLine('a\\u001b[2Jb');
      await sender.send(queue, '2');
      await sender.close();
      await watcher.waitForLine('no consumer!');
      await first.kill();
      await watcher.waitForLine('elsewhere');
      expect((await watcher.kill('SIGINT')).code).toBe(0);
    });
  });

  describe('a browse', () => {
    it.each([
      ['classic', /showed 400 of 401/],
      ['bare', /may have been cut/],
    ])('that %s cuts short does not pass for whole, even with a selector', async (name, reason) => {
      const { recv, filled } = on(name);
      const queue = await filled(numbered(401));
      const [cut, selected, accepted] = await Promise.all(
        [[], ['--selector', 'n = 1'], ['--allow-partial']].map((flags) => recv([queue, '--browse', ...flags]).exited),
      );
      expect([cut.code, cut.lines.length, cut.stderr]).toEqual([1, 400, expect.stringMatching(reason)]);
      expect([selected.code, accepted.code]).toEqual([1, 0]);
      if (name === 'classic') {
        expect(await failureOf(browse(await owned(connect(classic.uri)), queue))).toMatchObject({
          code: 'BROWSE_INCOMPLETE',
        });
      }
    });

    it.each(['classic', 'bare', 'artemis'])('of a misspelt queue on %s says so, and creates none', async (name) => {
      const queue = uniqueName('misspelt');
      const { code, stderr } = await on(name).recv([queue, '--browse', '--timeout', '30s']).exited;
      expect([code, stderr]).toEqual([0, expect.stringContaining(`has no queue://${queue}`)]);
      expect(await (await owned(connect(brokers[name].uri))).stats(queue)).toEqual([]);
    });
  });

  describe('--purge', () => {
    it.each(['classic', 'bare', 'artemis'])(
      'on %s says what a live consumer holds, and removes it once that is gone',
      async (name) => {
        const { recv, filled, contents } = on(name);
        const queue = await filled(numbered(50));
        const holder = await hold(brokers[name].uri, queue, 50);
        const { code, stderr } = await recv([queue, '--purge', '-t', '200ms']).exited;
        expect([code, stderr]).toEqual([1, expect.stringMatching(/0 messages removed\n.*50 more left.*holder/)]);
        await holder.close();
        expect(await recv([queue, '--purge']).exited).toMatchObject({
          code: 0,
          stderr: 'mq-recv: 50 messages removed\n',
        });
        expect(await contents(queue)).toEqual([]);
      },
    );

    it.each(['classic', 'bare'])(
      'on %s does not pass for whole when a match lies beyond the first page',
      async (name) => {
        const { recv, send, filled } = on(name);
        const queue = await filled(numbered(850));
        await printed(send([queue, 'match', '-p', 'kind=old']));
        const purge = (...flags) => recv([queue, '--purge', '-s', "kind = 'old'", '-t', '200ms', ...flags]).exited;
        expect(await purge()).toMatchObject({ code: 1, stderr: expect.stringMatching(/left.*maxPageSize/) });
        expect((await purge('--allow-partial')).code).toBe(0);
      },
    );

    it.each(['classic', 'bare', 'artemis'])(
      'with a selector on %s says that a consumer holds matches',
      async (name) => {
        const { recv, filled } = on(name);
        const queue = await filled(numbered(5));
        const holder = await hold(brokers[name].uri, queue, 5);
        const purge = (selector) => recv([queue, '--purge', '-s', selector, '-t', '200ms']).exited;
        expect(await purge('JMSPriority = 4')).toMatchObject({
          code: 1,
          stderr: expect.stringMatching(/left.*holder/),
        });
        await holder.close();
        expect(await purge('JMSPriority = 9')).toMatchObject({ code: 0, stderr: 'mq-recv: 0 messages removed\n' });
      },
    );

    it('asks first on a terminal', async () => {
      const { onTerminal, filled, contents } = on('bundled');
      const queue = await filled(numbered(2));
      for (const [answer, code, left] of [
        ['n', 1, 2],
        ['y', 0, 0],
      ] as const) {
        const purge = onTerminal(`echo ${answer} | script -qefc 'mq recv ${queue} --purge' /dev/null`);
        expect(await purge.exited).toMatchObject({
          code,
          lines: expect.arrayContaining([expect.stringContaining('Remove 2 messages')]),
        });
        expect(await contents(queue)).toHaveLength(left);
      }
    });
  });

  describe('dead letters', () => {
    it.each([
      ['classic', 'ActiveMQ.DLQ'],
      ['bare', 'ActiveMQ.DLQ'],
      ['artemis', 'DLQ'],
    ])('are replayed once each on %s, while the consumer still fails', async (name, letters) => {
      const queue = uniqueName('failing');
      await deadLetter(brokers[name].uri, queue, numbered(3));
      const client = await owned(connect(brokers[name].uri));
      const tried = [];
      await client.consume(
        queue,
        (message) => {
          tried.push(message.text());
          return message.nack();
        },
        NO_RETRY,
      );
      const { code, stderr } = await on(name).recv([letters, '--replay', '--origin', queue]).exited;
      expect([code, stderr]).toEqual([0, 'mq-recv: 3 messages moved\n']);
      await eventually(() => tried).toEqual(numbered(3));
    });

    /** A queue of letters as a restored dump has them: so many from each origin, in this order. */
    async function lettersFrom(name, ...origins) {
      const [client, queue] = [await owned(connect(brokers[name].uri)), uniqueName('letters')];
      for (const [originalDestination, count] of origins)
        await client.sendAll(queue, numbered(count), { originalDestination });
      return queue;
    }

    it.each(['classic', 'bare', 'artemis', 'bundled'])(
      'are found by origin on %s, behind 1,200 others',
      async (name) => {
        const origin = uniqueName('origin');
        const letters = await lettersFrom(name, ['elsewhere', 1200], [origin, 3]);
        const { recv, contents } = on(name);
        const { code, stderr } = await recv([letters, '--replay', '--origin', origin, '-n', '3', '-t', '30s']).exited;
        expect([code, stderr]).toEqual([0, 'mq-recv: 3 messages moved\n']);
        expect(texts(await contents(origin))).toEqual(numbered(3));
        expect((await recv([letters, '--purge', '-n', '1200', '-t', '30s']).exited).code).toBe(0);
      },
    );

    it.each([
      ['classic', /more left.*--prefetch/],
      ['bare', /More may be left/],
    ])('that a replay on %s does not reach are not passed over in silence', async (name, reason) => {
      const letters = await lettersFrom(name, ['elsewhere', 450], ['wanted', 1]);
      const replay = on(name).recv([letters, '--replay', '--origin', 'wanted', '--prefetch', '420']);
      expect(await replay.exited).toMatchObject({ code: 1, stderr: expect.stringMatching(reason) });
    });

    it("of a topic on Artemis are not taken for a queue's", async () => {
      const [name, { recv, contents }] = [uniqueName('news'), on('artemis')];
      const client = await owned(connect(artemis.uri, { clientId: uniqueName('id') }));
      await client.consume(`topic://${name}`, (message) => message.deadLetter('no'), { durable: 'd' });
      await client.send(`topic://${name}`, name);
      await eventually(async () => texts(await contents('DLQ'))).toContain(name);
      const asQueue = await recv(['DLQ', '--replay', '--origin', name, '-t', '200ms']).exited;
      expect([asQueue.code, asQueue.stderr]).toEqual([0, expect.stringContaining(`none from queue://${name}`)]);
      const asTopic = await recv(['DLQ', '--replay', '--origin', `topic://${name}`, '-n', '1', '-t', '30s']).exited;
      expect([asTopic.code, asTopic.stderr]).toEqual([1, expect.stringContaining('every subscriber')]);
    });

    it('are summed up by cause on Artemis, whenever each died', async () => {
      const queue = uniqueName('failing');
      await deadLetter(artemis.uri, queue, numbered(3));
      const groups = async () =>
        (await printed(on('artemis').recv(['DLQ', '--summary', '--json'])))
          .map((line) => JSON.parse(line))
          .filter(({ origin }) => origin === `queue://${queue}`);
      await eventually(groups).toMatchObject([{ count: 3, cause: expect.stringMatching(/no stock$/) }]);
    });

    it('of a topic are left unless asked for, and keep their origin through a dump', async () => {
      const { recv, shell, contents } = on('classic');
      const [topic, restored] = [`topic://${uniqueName('topic')}`, uniqueName('restored')];
      const client = await owned(connect(classic.uri, { clientId: uniqueName('id') }));
      const got = [];
      await client.consume(topic, (message) => (got.push(message.text()) === 1 ? message.nack() : undefined), {
        durable: 'd',
        ...NO_RETRY,
      });
      await client.send(topic, 'news');
      await eventually(async () => texts(await contents('ActiveMQ.DLQ'))).toContain('news');
      await printed(shell(`mq recv ActiveMQ.DLQ --browse --json | grep news | mq send --json ${restored}`));
      const { code, stderr } = await recv([restored, '--replay']).exited;
      expect([code, stderr, got]).toEqual([1, expect.stringContaining(`every subscriber of ${topic}`), ['news']]);
      await printed(recv([restored, '--replay', '--include-topics']));
      await eventually(() => got).toEqual(['news', 'news']);
    });
  });

  it('says what an advisory is about', async () => {
    const { recv, filled } = on('bare');
    const reader = recv(['topic://ActiveMQ.Advisory.Queue', '--json']);
    await reader.waitForLine(`"advisory":{"event":"destination added","destination":"queue://${await filled(['a'])}"}`);
  });

  it('names the cause when --json is given an indented array', async () => {
    const { code, stderr } = await on('bundled').shell(`printf '[\\n {"body":"a"}\\n]' | mq send --json q`).exited;
    expect([code, stderr]).toEqual([2, expect.stringContaining('not an array')]);
  });

  it('keeps headers and types in a move from Classic to Artemis', async () => {
    const properties = { long: { long: 7 }, short: { short: 2 }, float: { float: 1.5 }, flag: true, text: 'é' };
    const headers = {
      priority: 4,
      correlationId: 'c',
      replyTo: 'topic://r',
      type: 't',
      groupId: 'g',
      groupSequence: 3,
    };
    const records = [
      { bodyType: 'text', body: 'thé', ...headers, originalDestination: 'queue://first', properties },
      { bodyType: 'bytes', body: 'AP8=' },
      { bodyType: 'map', body: { a: { long: 7 }, c: { char: 'a' }, y: { bytes: 'AP8=' } } },
      { bodyType: 'stream', body: ['a', { short: 7 }, true] },
      { bodyType: 'object', body: 'serialized' },
    ];
    const queue = uniqueName('typed');
    await printed(on('classic').send([queue, '--json'], { input: jsonLines(records) }));
    await printed(on('classic').recv([queue, '--move-to', queue, '--to-url', artemis.uri, '-n', '5']));
    const moved = await printed(on('artemis').recv([queue, '--json', '-n', '5']));
    expect(moved.map((line) => JSON.parse(line))).toMatchObject(records);
  });

  it('names a message that the other broker refuses, and moves those behind it', async () => {
    const { recv, send, filled, contents } = on('classic');
    const queue = await filled([]);
    const records = [{ bodyType: 'map', body: { nested: [1] } }, ...numbered(300).map((body) => ({ body }))];
    await printed(send([queue, '--json'], { input: jsonLines(records) }));
    const { code, stderr } = await recv([queue, '--move-to', queue, '--to-url', artemis.uri, '--count', '301']).exited;
    const [left, ...others] = await contents(queue);
    expect([code, stderr, others]).toEqual([1, expect.stringContaining(`Left ${left.id}`), []]);
    expect(texts(await on('artemis').contents(queue))).toEqual(numbered(300));
  });

  it('stops a move of which the other broker takes nothing', async () => {
    const queue = await on('bundled').filled(numbered(1200).map((text) => text.padEnd(5000)));
    const small = `${artemis.uri}?wireFormat.maxFrameSize=4096`;
    const { code, stderr } = await on('bundled').recv([queue, '--move-to', queue, '--to-url', small]).exited;
    expect([code, stderr]).toEqual([1, expect.stringMatching(/0 messages moved\n.*Stopped/)]);
    expect(bundled.stats().destinations[`queue://${queue}`].depth).toBe(1200);
  });

  it.each(['the command', 'the source', 'the target'])(
    'loses nothing of a move between brokers when %s dies',
    async (victim) => {
      const start = (dataDir, uri = 'tcp://127.0.0.1:0') => owned(startBroker({ dataDir, listen: [uri] }));
      const folders = [scratchDirectory(), scratchDirectory()];
      const ends = await Promise.all(folders.map((folder) => start(folder)));
      const [from, to] = ends.map(({ uri }) => commandsFor(() => `failover:(${uri})`));
      const queue = await from.filled(numbered(600));
      const move = () => from.recv([queue, '--move-to', queue, '--to-url', `failover:(${ends[1].uri})`]);
      const watcher = await owned(connect(ends[1].uri));
      const mover = move();
      await watcher.receive(queue);
      await watcher.close({ timeout: 0 });
      const index = ['the source', 'the target'].indexOf(victim);
      if (index === -1) {
        await mover.kill();
        move();
      } else {
        const { uri } = ends[index];
        await ends[index].kill();
        ends[index] = await start(folders[index], uri);
      }
      await eventually(() => ends[0].stats().destinations[`queue://${queue}`].depth).toBe(0);
      expect(new Set(texts(await to.contents(queue)))).toEqual(new Set(numbered(600)));
    },
  );

  describe('the runbook', () => {
    const page = readFileSync(join(ROOT, 'docs/runbook.md'), 'utf8');
    const steps = new Map(
      page
        .split(/^## /m)
        .slice(1)
        .map((part) => [part.split('\n')[0], /```sh\n(.*?)```/s.exec(part)?.[1]]),
    );
    const { shell, contents } = on('classic');
    const run = async (title) => {
      const script = `set -e\n${steps.get(title)?.replace(/^mq-/gm, 'mq ')}`;
      steps.delete(title);
      return (await printed(shell(script, { cwd: folder, env: { NEW_URL: artemis.uri } }))).join('\n');
    };
    let folder: string;
    beforeAll(() => {
      folder = scratchDirectory();
    });

    it('works from top to bottom', { timeout: 120_000 }, async () => {
      const client = await owned(connect(classic.uri));
      await client.sendAll('orders', numbered(900));
      await client.sendAll('scratch', numbered(5));
      await client.sendAll('invoices', numbered(450), { correlationId: 'c', properties: { n: 7 } });
      await deadLetter(classic.uri, 'payments', ['p1', 'p2'], 'card 4711 declined');
      await hold(classic.uri, 'orders', 900);

      expect(await run('Find the backlog')).toMatch(/^DESTINATION.*\norders +900 +1 +900/);
      expect(await run('Find its consumer')).toMatch(/holder.*in flight 900/);
      expect(await run('Read the dead letters')).toMatch(/2 +queue:\/\/payments .*card 4711 declined/);
      await run('Replay them');
      expect(texts(await contents('payments'))).toEqual(['p1', 'p2']);
      await run('Purge a queue');
      expect(await contents('scratch')).toEqual([]);
      await run('Back up a queue');
      const saved = readFileSync(join(folder, 'invoices.jsonl'), 'utf8').trim().split('\n');
      expect(saved.map((line) => JSON.parse(line).body)).toEqual(numbered(450));
      await run('Move a queue to another broker');
      const moved = await on('artemis').contents('invoices');
      expect(texts(moved)).toEqual(numbered(450));
      expect([moved[0].correlationId, moved[0].properties.n]).toEqual(['c', 7]);
      expect([...steps.keys()]).toEqual([]);
    });
  });
});
