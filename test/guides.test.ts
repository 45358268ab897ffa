import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { describe, expect, it } from 'vitest';
import { readPage } from './docs/page.ts';
import { claimPort, owned, ROOT, runNode, runScript, scratchDirectory, until } from './support/vitest.ts';

const guides = readdirSync(join(ROOT, 'docs/guides')).map((name) => readPage(`docs/guides/${name}`));
const blocks = guides.flatMap((guide) => guide.blocks);
const LOGIN = { username: 'shop', password: 'secret' };

const start = async (options = {}) => owned(await startBroker(options));
const login = { MQ_USER: LOGIN.username, MQ_PASSWORD: LOGIN.password };
const authentication = { users: [LOGIN] };

// JavaScript runs as a reader would run it: on plain Node, against the built package.
const run = (file, env) => owned(runNode(file, [], { env, built: file.endsWith('.mjs') }));

describe('the guides', () => {
  it.each(guides)('$path quotes its programs as they are', ({ blocks }) => {
    const quotes = blocks.filter(({ file }) => file);
    expect(quotes).not.toEqual([]);
    for (const { file, code } of quotes) expect(code, file).toBe(readFileSync(join(ROOT, file), 'utf8'));
  });

  it.each(blocks.filter(({ output }) => output))('$output prints what its guide shows', async ({ output, code }) => {
    const logsIn = /MQ_USER|MQ_SECRET/.test(readFileSync(join(ROOT, output), 'utf8'));
    const { uri } = await start(logsIn ? { authentication } : {});
    const secret = join(scratchDirectory(), 'login.json');
    writeFileSync(secret, JSON.stringify(LOGIN));
    const exit = await run(output, { ...login, MQ_URL: `failover:(${uri})`, MQ_SECRET: secret }).exited;
    expect(exit).toMatchObject({ code: 0, lines: code.trimEnd().split('\n'), stderr: '' });
  });

  it("the README's program gets its own order", async () => {
    const { uri } = await start();
    const { code } = readPage('README.md').blocks.find(({ language }) => language === 'js');
    const program = owned(runScript(code.replaceAll(/tcp:\/\/[\d.:]+/g, uri), { built: true }));
    expect(await program.waitForLines(1)).toEqual(['{ sku: 7 }']);
  });

  it('the Lambda handler stores its order before it returns', async () => {
    const broker = await start({ authentication });
    const script = `
      import { handler } from './examples/lambda.mjs';
      console.log(JSON.stringify(await handler({ body: 'tea' })));
      process.exit();`;
    const env = { ...login, MQ_URL: `failover:(${broker.uri})` };
    const { lines } = await owned(runScript(script, { built: true, env })).exited;
    const order = await owned(await connect(broker.uri, LOGIN)).receive('orders');
    expect([order.text(), JSON.parse(lines[0])]).toEqual(['tea', { statusCode: 202, body: order.id }]);
  });
});

describe('the worker service', () => {
  async function startWorker(env = login) {
    const [port, uri] = [await claimPort(), `tcp://127.0.0.1:${await claimPort()}`];
    const MQ_URL = `failover:(${uri})?maxReconnectDelay=50`;
    const worker = run('examples/worker/main.mjs', { ...env, MQ_URL, HOST: '127.0.0.1', PORT: String(port) });
    const probe = (path) =>
      fetch(`http://127.0.0.1:${port}${path}`).then(
        ({ status }) => status,
        () => undefined,
      );
    await until(() => probe('/live'));
    return { worker, probe, startItsBroker: () => start({ listen: [uri], authentication }) };
  }

  it('is ready only while it has a broker, and stays alive without one', async () => {
    const { worker, probe, startItsBroker } = await startWorker();
    expect([await probe('/ready'), await probe('/live')]).toEqual([503, 200]);
    const broker = await startItsBroker();
    await until(async () => (await probe('/ready')) === 200);
    const mq = owned(await connect(broker.uri, LOGIN));
    await mq.send('emails', { to: 'ada@example.com' });
    await mq.close();
    await worker.waitForLine('Sent to ada@example.com');
    await broker.kill();
    await until(async () => (await probe('/ready')) === 503);
    expect(await probe('/live')).toBe(200);
    expect(await worker.kill('SIGTERM')).toMatchObject({ code: 0 });
  });

  it('shuts down cleanly before its first connection', async () => {
    const { worker } = await startWorker();
    expect(await worker.kill('SIGTERM')).toMatchObject({ code: 0 });
  });

  it('fails when its login is refused', async () => {
    const { worker, startItsBroker } = await startWorker({ ...login, MQ_PASSWORD: 'wrong' });
    await startItsBroker();
    expect(await worker.exited).toMatchObject({ code: 1, stderr: expect.stringContaining('AUTHENTICATION_FAILED') });
  });

  it('passes its own tests', async () => {
    const nodeFlags = ['--test', '--test-reporter=tap'];
    const { code, lines } = await owned(runNode('examples/worker/emails.test.mjs', [], { built: true, nodeFlags }))
      .exited;
    expect([code, lines]).toEqual([0, expect.arrayContaining(['# pass 2', '# fail 0'])]);
  });
});
