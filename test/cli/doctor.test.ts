import { once } from 'node:events';
import { createServer } from 'node:tls';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  claimPort,
  describeWithActiveMq,
  describeWithPrivateNetwork,
  type Identity,
  owned,
  STORE_PASSWORD,
  sharedActiveMq,
  startListener,
  startMuteListener,
  testCertificates,
} from '../support/vitest.ts';
import { commandsFor, fileWith, printed } from './commands.ts';

const { doctor, send, recv, shell } = commandsFor(() => '');

async function examine(args: string[], env?: NodeJS.ProcessEnv) {
  const { code, lines } = await doctor([...args, '--json'], { env }).exited;
  return { code, ...JSON.parse(lines.join('\n')) };
}

const failure = (step: string, fix: RegExp) => ({ ok: false, failure: { step, fix: expect.stringMatching(fix) } });

async function tlsListener({ key, cert }: Identity): Promise<string> {
  const server = createServer({ key, cert }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return `ssl://127.0.0.1:${server.address().port}`;
}

describe('mq-doctor', () => {
  it('draws the stack, its options and its back-off without touching the network', async () => {
    const { uri, sockets } = await owned(startMuteListener());
    const options = 'initialReconnectDelay=500&maxReconnectDelay=1500&nested.soTimeout=7&jms.password=hunter2';
    const lines = await printed(doctor(['--offline', `failover:(${uri}?daemon=true)?${options}`]));
    expect(lines).toEqual(
      expect.arrayContaining([
        '│  jms.password = ***',
        '└─ failover: one member at a time',
        '   │  randomize = true (default)',
        '   │  back-off: up to 500 ms, 1 s, 1.5 s, …; never gives up',
        `   └─ ${uri}`,
        '         soTimeout = 7',
        expect.stringMatching(/^ {2}daemon: /),
      ]),
    );
    expect(sockets).toEqual([]);
  });

  it('names the step that fails at each address, and the likely fix', async () => {
    const { ca, expired, wrongName, unknownCa } = testCertificates();
    const speaking = async (opening: string) => (await owned(startListener((socket) => socket.write(opening)))).uri;
    const cases = [
      [`tcp://127.0.0.1:${await claimPort()}`, failure('tcp', /Nothing listens/)],
      [await speaking('HTTP/1.1 400 Bad Request\r\n\r\n'), failure('handshake', /openwire transportConnector/)],
      [await speaking('ERROR\nmessage:no\n\n\0'), failure('handshake', /openwire transportConnector/)],
      [await speaking('\x15\x03\x03\x00\x02\x02\x50'), failure('handshake', /Write ssl:/)],
      [await tlsListener(expired), failure('tls', /Renew/)],
      [await tlsListener(wrongName), failure('tls', /--servername/)],
      [await tlsListener(unknownCa), failure('tls', /--ca/)],
    ] as const;
    const report = await examine([`failover:(${cases.map(([uri]) => uri)})`, '--ca', ca.certFile, '-t', '30000']);
    expect(report).toMatchObject({ code: 3, ok: false, probes: cases.map(([, finding]) => finding) });
  });

  it('gives up on a peer that says nothing, at the step that it was in', async () => {
    const { port } = await owned(startMuteListener());
    const { probes } = await examine([`failover:(tcp://127.0.0.1:${port},ssl://127.0.0.1:${port})`, '-t', '1000']);
    expect(probes).toMatchObject([failure('handshake', /scheme and the port/), failure('tls', /speaks TLS/)]);
  });

  it('reports a name that does not resolve', async () => {
    const stub = `const dns = require('node:dns');
      dns.promises.lookup = async (name) => { throw new Error('getaddrinfo ENOTFOUND ' + name); };
      dns.lookup = () => process.abort();`;
    const env = { NODE_OPTIONS: `--require ${fileWith(stub, 'stub.cjs')}` };
    expect((await examine(['tcp://broker.invalid:61616'], env)).probes).toMatchObject([failure('name', /spelling/)]);
  });
});

describeWithPrivateNetwork('mq-doctor, with multicast discovery', () => {
  it('says that nothing announces itself, and probes a broker once one does', async () => {
    const listener = { uri: 'tcp://127.0.0.1:0', discoveryUri: 'multicast://default' };
    const config = fileWith(JSON.stringify({ name: 'found', listen: [listener] }), 'broker.json');
    const check = `mq doctor 'discovery:(multicast://default)'`;
    const script = `${check} -t 200; timeout 30 "${process.execPath}" dist/cjs/mq-broker.cjs -c ${config} &
      ${check} -t 20000; status=$?; kill $!; exit $status`;
    const lines = await printed(shell(script, { privateNetwork: true }));
    expect(lines.join('\n')).toMatch(/✗ discovery no broker was found.*would not connect.*broker +found .*1 of 1/s);
  });
});

describeWithActiveMq('the commands, on a broker with logins and client certificates', () => {
  const broker = sharedActiveMq({
    name: 'guarded',
    persistent: false,
    ssl: { needClientAuth: true },
    users: [{ username: 'ann', password: 'hunter2' }],
    rights: [
      { queue: 'open.>', read: 'users', write: 'users', admin: 'users' },
      { queue: 'closed', read: 'users', write: 'admins', admin: 'users' },
    ],
  });
  const login = { MQ_USER: 'ann', MQ_PASSWORD: 'hunter2' };
  const trust = () => ['--ca', testCertificates().ca.certFile];

  it('mq-doctor gives the name, version and round trip, and passes a pair whose standby is shut', async () => {
    const { certFile, keyFile } = testCertificates().client;
    const url = `failover:(${broker.sslUri},ssl://127.0.0.1:${await claimPort()})`;
    const lines = await printed(doctor([url, ...trust(), '--cert', certFile, '--key', keyFile], { env: login }));
    expect(lines.join('\n')).toMatch(
      /✓ tls +TLSv1.*\n.*handshake\n.*login +as ann\n.*guarded \(ActiveMQ \d[\d.]+\), round trip [\d.]+ ms[\s\S]*1 of 2/,
    );
  });

  it('mq-doctor tells a wrong password, a missing certificate and a wrong scheme apart', async () => {
    const addresses = [
      broker.uri,
      broker.sslUri,
      `ssl://127.0.0.1:${broker.port}`,
      `tcp://127.0.0.1:${broker.sslPort}`,
    ];
    const report = await examine([`failover:(${addresses})?jms.userName=ann&jms.password=hunter3`, ...trust()]);
    expect(report.probes).toMatchObject([
      failure('login', /password/),
      { failure: { fix: expect.stringMatching(/client certificate/) } },
      failure('tls', /Write tcp:/),
      failure('handshake', /ssl:|scheme/),
    ]);
    expect(JSON.stringify(report)).not.toContain('hunter');
  });

  it('mq-doctor wants as many brokers as a fanout does', async () => {
    const url = `fanout:(static:(${broker.uri},tcp://127.0.0.1:${await claimPort()}))`;
    expect((await examine([url], login)).code).toBe(3);
    expect((await examine([`${url}?minAckCount=1`], login)).code).toBe(0);
  });

  it('mq-send logs in with a password file and a key store, and exits 3 on a wrong password', async () => {
    const args = ['open.tls', 'hi', '-u', broker.sslUri, ...trust(), '--pfx', testCertificates().client.pkcs12File];
    const env = { MQ_USER: 'ann', MQ_PASSWORD: 'hunter3', MQ_KEY_PASSWORD: STORE_PASSWORD };
    await printed(send([...args, '--password-file', fileWith('\ufeffhunter2\r\n')], { env }));
    const { code, stderr } = await send(args, { env }).exited;
    expect([code, stderr]).toEqual([3, expect.stringContaining('refused the login')]);
    expect(stderr).not.toContain('hunter');
  });

  it('a refused send exits 1, and a refused move loses nothing', async () => {
    const env = { ...login, MQ_URL: broker.uri };
    const refused = await send(['closed', 'hi'], { env }).exited;
    expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining('0 not sent, 1 refused')]);
    await printed(send(['open.source', 'stays'], { env }));
    expect((await recv(['open.source', '--move-to', 'closed'], { env }).exited).code).toBe(1);
    expect(await printed(recv(['open.source', '--browse'], { env }))).toEqual(['stays']);
  });
});
