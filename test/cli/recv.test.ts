import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { startFaultProxy } from '@steadywire/testing';
import { connect, java } from 'steadywire';
import { expect, it } from 'vitest';
import {
  describeWithActiveMq,
  type JavaBody,
  type JavaMessage,
  numbered,
  owned,
  sharedActiveMq,
  sharedJavaPeer,
  texts,
  typed,
  uniqueName,
} from '../support/vitest.ts';
import { commandsFor, fileWith, printed } from './commands.ts';

describeWithActiveMq('mq-recv', () => {
  const broker = sharedActiveMq();
  const peer = sharedJavaPeer();
  const { recv, shell, onTerminal, filled, contents } = commandsFor(() => broker.uri);

  it('takes exactly --count messages, and leaves the rest unmarked', async () => {
    const queue = await filled(numbered(10));
    expect(await printed(recv([queue, '--count', '3']))).toEqual(numbered(3));
    const rest = await contents(queue);
    expect(texts(rest)).toEqual(numbered(10).slice(3));
    expect(rest.filter(({ redelivered }) => redelivered)).toEqual([]);
  });

  it('reads several destinations, and exits 4 if the time runs out short of the count', async () => {
    const queues = [await filled(['a']), await filled(['b'])];
    expect((await printed(recv([...queues, '--count', '2']))).sort()).toEqual(['a', 'b']);
    const { code, stderr } = await recv([...queues, '--count', '1', '--timeout', '50']).exited;
    expect([code, stderr]).toEqual([4, expect.stringContaining('0 messages received')]);
  });

  it('browses with a selector, shows headers, and takes nothing', async () => {
    const queue = await filled(numbered(600));
    await (await owned(connect(broker.uri))).send(queue, 'mine', { properties: { n: java.long(7) } });
    expect(await printed(recv([queue, '--browse', '--allow-partial', '--headers', '--selector', 'n = 7']))).toEqual(
      expect.arrayContaining([`  destination: queue://${queue}`, '  property n: {"long":7}', 'mine']),
    );
    expect(await printed(recv([queue, '--browse', '--allow-partial']))).toEqual([...numbered(600), 'mine']);
    expect((await recv([queue, '--selector', 'n = ']).exited).code).toBe(2);
  });

  it('keeps a durable subscription between runs, until it is removed', async () => {
    const args = [`topic://${uniqueName('topic')}`, '--durable', uniqueName('durable')];
    const first = recv([...args, '--verbose']);
    await first.waitForStderr('Receiving from');
    expect((await first.kill('SIGINT')).code).toBe(0);
    await (await owned(connect(broker.uri))).send(args[0], 'while away');
    expect(await printed(recv([...args, '--count', '1']))).toEqual(['while away']);
    await printed(recv([...args, '--unsubscribe']));
    expect((await recv([...args, '--unsubscribe']).exited).stderr).toMatch(/No durable subscription/);
  });

  it('acknowledges nothing that it could not write', async () => {
    const queue = await filled(numbered(5));
    const receiver = recv([queue]);
    receiver.process.stdout.destroy();
    expect(await receiver.exited).toMatchObject({ code: 141, stderr: '' });
    if (existsSync('/dev/full')) {
      expect(await shell(`mq recv ${queue} > /dev/full`).exited).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('ENOSPC'),
      });
    }
    expect(texts(await contents(queue))).toEqual(numbered(5));
  });

  it('acknowledges exactly what it has printed when Ctrl-C finds it behind a slow reader', async () => {
    const bodies = numbered(1500).map((text) => text.padEnd(1000));
    const queue = await filled(bodies);
    const receiver = recv([queue]);
    const { stdout } = receiver.process;
    await once(stdout, 'data');
    stdout.pause();
    receiver.process.kill('SIGINT');
    stdout.resume();
    const lines = await printed(receiver);
    expect([...lines, ...texts(await contents(queue))]).toEqual(bodies);
  });

  it('writes exact bytes to a pipe, and nothing that could drive a terminal', async () => {
    const bodies = ['\x1b[2Ja\tb\x9b', Buffer.from([0xff, 0x1b, 0x41]), new Map([['k', 1]]), 'half \ud83d'];
    const [queue, file] = [await filled(bodies), fileWith('')];
    await printed(shell(`mq recv ${queue} --browse | cat > ${file}`));
    const exact = ['\x1b[2Ja\tb\x9b\n', [0xff, 0x1b, 0x41, 10], '{"k":1}\n"half \\ud83d"\n'];
    expect(readFileSync(file)).toEqual(Buffer.concat(exact.map((part) => Buffer.from(part))));

    const views = ['', '--json', '--headers'].map((flag) => `mq recv ${queue} --browse --no-progress ${flag}`);
    const screen = await printed(onTerminal(views.join(' && '), { NO_COLOR: '1' }));
    expect(screen.slice(0, 2)).toEqual(['\\u001b[2Ja\tb\\u009b', '\\xff\\x1bA']);
    expect(screen.join('').replaceAll('\t', '')).not.toMatch(/\p{Cc}/u);
  });

  it('leaves a message that it cannot decode on the broker, and says so', async () => {
    const queue = uniqueName('queue');
    await (await owned(connect(`${broker.uri}?jms.useCompression=true`))).sendAll(queue, ['x'.repeat(5000), 'small']);
    const { code, lines, stderr } = await recv([queue, '-n', '2', '-u', `${broker.uri}?jms.maxInflatedSize=2000`])
      .exited;
    expect([code, lines, stderr]).toEqual([1, ['small'], expect.stringMatching(/Left ID:.*maxInflatedSize/)]);
    expect(texts(await contents(queue))).toEqual(['x'.repeat(5000)]);
  });

  it('keeps every body type, header and property type through JSON and through a move, as Java sees them', async () => {
    const scalars = {
      ...{ byte: typed('byte', -1), short: typed('short', 2), int: typed('int', 3), long: typed('long', '4') },
      ...{ big: typed('long', '-9223372036854775808'), float: typed('float', 1.5), whole: typed('double', 1) },
      ...{ nan: typed('double', Number.NaN), zero: typed('double', -0), huge: typed('double', 1e300) },
      ...{ flag: typed('boolean', true), text: typed('string', '7'), char: typed('char', 'é') },
    };
    const bytes = Buffer.from([0, 255, 10]);
    const bodies: JavaBody[] = [
      { type: 'text', value: 'two\nlines 😀' },
      { type: 'text', value: '' },
      { type: 'text', value: null },
      { type: 'bytes', value: bytes },
      { type: 'map', value: { ...scalars, bytes: typed('bytes', bytes), list: typed('list', [scalars.long]) } },
      { type: 'stream', value: Object.values(scalars) },
      { type: 'object', value: scalars.long },
      { type: 'object', value: typed('list', [scalars.text]) },
      { type: 'none' },
    ];
    const headers = {
      correlationId: 'c',
      replyTo: 'topic://r',
      type: 't',
      groupId: 'g',
      groupSequence: 3,
      priority: 7,
    };
    const session = await (await owned(peer.connect(broker.uri))).session();
    const [source, piped, moved] = [uniqueName('source'), uniqueName('piped'), uniqueName('moved')];
    for (const body of bodies) await session.send(source, body, { ...headers, ttl: 600_000, properties: scalars });
    await session.send(source, 'plain', { persistent: false });
    const originals = await session.browse(source);
    expect(originals).toHaveLength(10);

    await printed(shell(`mq recv ${source} --json -n 10 | mq send --json ${piped}`));
    await printed(recv([piped, '--move-to', moved, '-n', '10']));
    const essence = ({ id, destination, timestamp, expiration, ...kept }: JavaMessage) => kept;
    const copies = await session.browse(moved);
    expect(copies.map(essence)).toEqual(originals.map(essence));
    for (const [index, { expiration }] of originals.entries()) {
      expect(Math.abs(copies[index].expiration - expiration)).toBeLessThan(1000);
    }
    expect([await contents(source), await contents(piped)]).toEqual([[], []]);
  });

  it('moves each message once, though the link is cut in a transaction and on both sides of a commit', async () => {
    const [source, target] = [await filled(numbered(1500)), uniqueName('target')];
    const proxy = await owned(startFaultProxy(broker.uri));
    let [sends, commits] = [0, 0];
    proxy.onFrame(({ decode, link }) => {
      const frame = decode();
      if (frame.kind === 'Message' && ++sends === 100) return 'cut';
      if (frame.kind !== 'TransactionInfo' || frame.type === 0) return undefined;
      if (++commits === 2) return 'cut';
      if (commits === 4) link.drop('toClient');
      return commits === 4 ? 'forward-then-cut' : undefined;
    });
    const mover = recv([source, '--move-to', target, '--url', `failover:(${proxy.uri})`]);
    const moved = await printed(recv([target, '--count', '1500']));
    // ActiveMQ may serve the new link before it has taken back what the old one held.
    expect(moved.sort()).toEqual(numbered(1500).sort());
    expect((await mover.kill('SIGINT')).code).toBe(0);
    expect(proxy.linkCount).toBe(4);
    expect([await contents(source), await contents(target)]).toEqual([[], []]);
  });

  it('replays dead letters to where each was sent', async () => {
    const queues = [await filled(['a']), await filled(['b'])];
    const client = await owned(connect(`${broker.uri}?jms.redeliveryPolicy.maximumRedeliveries=0`));
    for (const queue of queues) await (await client.receive(queue))?.nack();
    await client.close();
    await printed(recv(['ActiveMQ.DLQ', '--replay', '--count', '2']));
    expect([texts(await contents(queues[0])), texts(await contents(queues[1]))]).toEqual([['a'], ['b']]);
    expect(await contents('ActiveMQ.DLQ')).toEqual([]);
  });
});
