import { startFaultProxy } from '@steadywire/testing';
import { connect, java } from 'steadywire';
import { expect, it } from 'vitest';
import {
  claimPort,
  describeWithActiveMq,
  numbered,
  owned,
  sharedActiveMq,
  texts,
  uniqueName,
} from '../support/vitest.ts';
import { commandsFor, countsIn, fileWith, printed } from './commands.ts';

describeWithActiveMq('mq-send', () => {
  const broker = sharedActiveMq({ persistent: false });
  const { send, contents, onTerminal } = commandsFor(() => broker.uri);

  async function sent(args: string[], input?: string | Uint8Array) {
    const queue = uniqueName('queue');
    await printed(send([queue, ...args], { input }));
    return contents(queue);
  }

  it('sends its argument with every header, and typed properties', async () => {
    const flags = `--priority 7 --ttl 600000 --correlation-id c --reply-to topic://r --type t --group-id g
      --group-sequence 2 --non-persistent -p plain=007 -p big:long=9007199254740993 -p ok:boolean=true -p e=a=b`;
    const [message] = await sent(['héllo', ...flags.split(/\s+/)]);
    expect(message.text()).toBe('héllo');
    expect(message).toMatchObject({ priority: 7, correlationId: 'c', replyTo: 'topic://r', type: 't' });
    expect(message).toMatchObject({ groupId: 'g', groupSequence: 2, persistent: false });
    expect(message.expiration - message.timestamp).toBe(600_000);
    expect(message.typedProperties).toEqual({ plain: '007', big: java.long(9007199254740993n), ok: true, e: 'a=b' });
  });

  it.each([
    ['lines as Windows saves them', [], '\ufeffa\r\n\r\n b é', ['a', '', ' b é']],
    ['empty lines, except at the end', [], '\na\n\r\n\n', ['', 'a']],
    ['lines that are not empty', ['--skip-empty'], 'a\n\r\nb\n\n', ['a', 'b']],
    ['all of stdin', ['--whole'], 'a\r\nb\n', ['a\r\nb\n']],
    ['records that end with NUL', ['-0', '--count', '2'], 'a\nb\0c\0', ['a\nb', 'a\nb', 'c', 'c']],
    ['another encoding', ['--encoding', 'utf-16le'], Buffer.from('\ufeffé\r\n😀\r\n', 'utf16le'), ['é', '😀']],
    ['records written by hand', ['--json'], '\ufeff{"body":"a"}\r\n\r\n{"body":{"b":1}}', ['a', '{"b":1}']],
  ])('reads %s', async (_, args, input, bodies) => {
    expect(texts(await sent(args, input))).toEqual(bodies);
  });

  it('sends files as exact bytes, and JSON as a map', async () => {
    const bodies = [Buffer.from([0xef, 0xbb, 0xbf, 0, 255, 13, 10]), Buffer.alloc(0)];
    const files = await sent(['--bytes', ...bodies.flatMap((body) => ['-f', fileWith(body)])]);
    expect(files.map((message) => [message.bodyType, message.bytes()])).toEqual(bodies.map((body) => ['bytes', body]));
    const [map] = await sent(['--map', '{"n":{"short":7}}']);
    expect(map.map({ typed: true })).toEqual(new Map([['n', java.short(7)]]));
  });

  it.each([
    ['text that is not UTF-8', [], Buffer.from('ok\ncaf\xe9\nlater\n', 'latin1'), /line 2 of stdin: not UTF-8/],
    ['lines that end with a carriage return alone', [], 'ok\na\rb\r', /line 2 of stdin: carriage returns/],
    ['broken JSON', ['--json'], '{"body":"ok"}\n\n{"body\n{"body":"later"}', /line 3 of stdin: not JSON/],
    ['a bad header', ['--json'], '{"body":"ok"}\n{"body":"","replyTo":"x://y"}\n{}', /line 2 of stdin: Invalid dest/],
  ])('stops at %s, and names the line', async (_, args, input, reason) => {
    const queue = uniqueName('queue');
    const { code, stderr } = await send([queue, ...args], { input }).exited;
    expect([code, stderr]).toEqual([2, expect.stringMatching(reason)]);
    expect(countsIn(stderr)).toMatchObject({ confirmed: 1, unknown: 0 });
    expect(texts(await contents(queue))).toEqual(['ok']);
  });

  it('sends all of a transaction, or none', async () => {
    expect(texts(await sent(['--transaction'], 'a\nb\n'))).toEqual(['a', 'b']);
    const queue = uniqueName('queue');
    const { code, stderr } = await send([queue, '--transaction', '--json'], { input: '{"body":"a"}\nbad\n' }).exited;
    expect([code, countsIn(stderr)]).toEqual([2, { confirmed: 0, notSent: 1, refused: 0, unknown: 0 }]);
    expect(await contents(queue)).toEqual([]);
  });

  it.each([
    ['in batches with --group-commit', ['--group-commit'], true],
    ['singly without it', [], false],
  ])('sends %s', async (_, args, isBatched) => {
    const [proxy, queue] = [await owned(startFaultProxy(broker.uri)), uniqueName('queue')];
    let transacted = 0;
    proxy.onFrame(({ decode }) => {
      const frame = decode();
      if (frame.kind === 'Message' && frame.transactionId) transacted++;
    });
    await printed(send([queue, '--url', proxy.uri, ...args], { input: numbered(1000).join('\n') }));
    expect(transacted > 0).toBe(isBatched);
    expect(texts(await contents(queue))).toEqual(numbered(1000));
  });

  it('prints the reply to each request, and exits 4 if there is none', async () => {
    const service = uniqueName('service');
    const client = await owned(connect(broker.uri));
    await client.consume(service, (request) => request.reply(request.text().toUpperCase()));
    expect(await printed(send([service, '--request'], { input: 'a\nb\n' }))).toEqual(['A', 'B']);
    expect((await send([uniqueName('nobody'), 'a', '--request', '--timeout', '100']).exited).code).toBe(4);
  });

  it('keeps to a rate, and shows a live line on a terminal', async () => {
    const queue = uniqueName('queue');
    const screen = (await printed(onTerminal(`mq send ${queue} x --count 13 --rate 20`, { NO_COLOR: '1' }))).join('\n');
    expect(screen).toMatch(new RegExp(`\\d+ confirmed  \\d+/s  ${broker.uri}[^]*13 messages confirmed`));
    expect(screen).not.toMatch(/\[\d+m/);
    const times = (await contents(queue)).map(({ timestamp }) => timestamp);
    expect(Math.max(...times) - Math.min(...times)).toBeGreaterThan(400);
  });

  it('waits for confirmations at the first Ctrl-C, and gives up on them at the second', async () => {
    for (const isAborted of [false, true]) {
      const proxy = await owned(startFaultProxy(broker.uri));
      const held = new Promise<void>((resolve) => {
        proxy.onFrame(({ decode, link }) => {
          if (decode().kind === 'Message') resolve(link.hold('toClient'));
        });
      });
      const sender = send([uniqueName('queue'), '--url', proxy.uri]);
      sender.process.stdin.write('whole\nhalf a li');
      await held;
      sender.process.kill('SIGINT');
      await sender.waitForStderr('Ctrl-C again aborts');
      if (isAborted) sender.process.kill('SIGINT');
      else proxy.heal();
      const { code, stderr } = await sender.exited;
      const expected = { confirmed: Number(!isAborted), notSent: 0, refused: 0, unknown: Number(isAborted) };
      expect([code, countsIn(stderr)]).toEqual([130, expected]);
    }
  });

  it('says what it is waiting for, and carries on when a broker comes', async () => {
    const [port, queue] = [await claimPort(), uniqueName('queue')];
    const url = `failover:(tcp://127.0.0.1:${port})?maxReconnectDelay=50`;
    const sender = send([queue, '--url', url], { input: numbered(3).join('\n') });
    await sender.waitForStderr(/Waiting for a broker: .*ECONNREFUSED/);
    await owned(startFaultProxy(broker.uri, { port }));
    await printed(sender);
    expect(texts(await contents(queue))).toEqual(numbered(3));
  });
});
