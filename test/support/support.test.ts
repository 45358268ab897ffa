import { once } from 'node:events';
import { connect } from 'node:net';
import { connect as connectTls, createServer } from 'node:tls';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  claimPort,
  describeWithActiveMq,
  describeWithPrivateNetwork,
  owned,
  runScript,
  startActiveMq,
  startActiveMqPair,
  testCertificates,
} from './vitest.ts';

async function firstBytes(socket) {
  const [chunk] = await once(socket, 'data').finally(() => socket.destroy());
  return chunk.toString('latin1');
}

const greeting = (port) => firstBytes(connect(port, '127.0.0.1'));

describe('children', () => {
  it('reports lines, stderr and the exit code of a script that imports the source', async () => {
    const source = `import 'steadywire/uri'; process.stdin.pipe(process.stdout); console.error('e'); process.exitCode = 3`;
    const exit = await runScript(source, { input: 'a\nb\n' }).exited;
    expect(exit).toEqual({ code: 3, signal: null, lines: ['a', 'b'], stderr: 'e\n' });
  });

  it('ends a frozen child when its parent is killed', async () => {
    const port = await claimPort();
    const server = `require('net').createServer((s) => s.end('up')).listen(${port}, '127.0.0.1', () => console.log('up'))`;
    const parent = owned(
      runScript(`
        import { Child } from './test/support/index.ts';
        const child = new Child(process.execPath, ['-e', ${JSON.stringify(server)}]);
        await child.waitForLine('up');
        child.process.kill('SIGSTOP');
        console.log('frozen');`),
    );
    await parent.waitForLine('frozen');
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    const reset = once(socket, 'error');
    await parent.kill();
    expect(await reset).toMatchObject([{ code: 'ECONNRESET' }]);
  });
});

describe('certificates', () => {
  it.each([
    ['server', undefined],
    ['expired', 'CERT_HAS_EXPIRED'],
    ['wrongName', 'ERR_TLS_CERT_ALTNAME_INVALID'],
    ['unknownCa', 'UNABLE_TO_VERIFY_LEAF_SIGNATURE'],
  ])('%s gives %s', async (name, code) => {
    const certificates = testCertificates();
    const server = createServer(certificates[name], (socket) => socket.on('error', () => {}).end('hello'));
    onTestFinished(() => void server.close());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const socket = connectTls({ host: '127.0.0.1', port: server.address().port, ca: certificates.ca.cert });
    expect(await firstBytes(socket).catch((error) => error.code)).toBe(code ?? 'hello');
  });
});

describeWithPrivateNetwork('a private network', () => {
  it('has only a loopback, which carries multicast', async () => {
    const source = `
      import { createSocket } from 'node:dgram';
      import { networkInterfaces } from 'node:os';
      if (Object.keys(networkInterfaces()).join() !== 'lo') process.exit(1);
      const socket = createSocket('udp4', (datagram) => { console.log(String(datagram)); socket.close(); });
      socket.bind(6155, () => { socket.addMembership('239.255.2.3'); socket.send('heard', 6155, '239.255.2.3'); });`;
    const exit = await owned(runScript(source, { privateNetwork: true, built: true })).exited;
    expect(exit).toMatchObject({ code: 0, lines: ['heard'] });
  });
});

describeWithActiveMq('real ActiveMQ', () => {
  it('serves TLS with client certificates, and STOMP with logins and rights', async () => {
    const users = [{ username: 'ann', password: 'p&"w' }];
    const rights = [{ queue: 'open.>', read: 'users', write: 'users', admin: 'users' }];
    const broker = await owned(
      startActiveMq({ ssl: { needClientAuth: true }, stomp: true, scheduler: true, users, rights }),
    );
    const { ca, client } = testCertificates();
    const address = { host: '127.0.0.1', port: broker.sslPort, ca: ca.cert };
    expect(await firstBytes(connectTls({ ...address, ...client }))).toContain('ActiveMQ');
    await expect(firstBytes(connectTls(address))).rejects.toThrow();

    let replies = '';
    const stomp = connect(broker.stompPort, '127.0.0.1').on('data', (chunk) => {
      replies += chunk;
    });
    onTestFinished(() => void stomp.destroy());
    stomp.write('CONNECT\nlogin:ann\npasscode:p&"w\n\n\0');
    stomp.write('SEND\ndestination:/queue/open.a\nreceipt:1\n\n\0SEND\ndestination:/queue/shut\nreceipt:2\n\n\0');
    await vi.waitFor(() => expect(replies).toMatch(/CONNECTED.*RECEIPT.*not authorized/s), 20_000);
  });

  it('hands a store from one broker of a pair to the other', async () => {
    const pair = await owned(startActiveMqPair());
    const [first, second] = pair.brokers;
    expect(await pair.active()).toBe(first);
    await expect(greeting(second.port)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
    expect(await pair.failOver()).toBe(second);
    expect(await greeting(second.port)).toContain('ActiveMQ');
    await second.stop();
    expect(second.log.join('\n')).toContain('is shutdown');
    expect(await pair.active()).toBe(first);
  });
});
