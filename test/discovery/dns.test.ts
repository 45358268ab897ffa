import { discover } from '@steadywire/transports';
import { connect, createClient } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import { parseUri } from 'steadywire/uri';
import { describe, expect, it, onTestFinished } from 'vitest';
import { until } from '../fanout/sites.ts';
import {
  claimPort,
  describeWithActiveMq,
  owned,
  portOf,
  runScript,
  sharedActiveMq,
  testCertificates,
} from '../support/vitest.ts';
import { startDnsServer } from './dns-server.ts';

/** Follows one agent for the running test. */
function follow(agent) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const seen = { names: [], changes: 0, warnings: [] };
  discover(parseUri(`discovery:(${agent})`).members, {
    signal: stop.signal,
    requireTls: false,
    onChange: (found) => Object.assign(seen, { names: found.map(({ name }) => name), changes: seen.changes + 1 }),
    onWarning: (warning) => seen.warnings.push(warning),
  });
  return seen;
}

describe('DNS discovery', () => {
  it('lists A and AAAA records, follows them, and keeps the last list through a failure', async () => {
    const dns = await owned(startDnsServer({ 'A mq.test': ['127.0.0.2', '127.0.0.1'], 'AAAA mq.test': ['::1'] }));
    const seen = follow('dns://mq.test:7?refreshInterval=10');
    await until(() => seen.names.length > 0);
    const names = ['tcp://127.0.0.1:7', 'tcp://127.0.0.2:7', 'tcp://[::1]:7'];
    expect(seen.names).toEqual(names);

    dns.mode = 'failing';
    const asked = dns.questions;
    await until(() => dns.questions > asked + 30);
    expect(seen).toMatchObject({ names, changes: 2 });
    expect(seen.warnings.map(({ code }) => code)).toEqual(['DISCOVERY_FAILED', 'DISCOVERY_FAILED']);

    Object.assign(dns, { mode: 'answering', records: { 'A mq.test': ['127.0.0.3'] } });
    await until(() => seen.names.join() === 'tcp://127.0.0.3:7');
  });

  it('lists SRV records by priority and weight', async () => {
    const record = (port, priority, weight) => ({ target: 'a.mq.test', port, priority, weight });
    const records = [record(3, 20, 9), record(2, 10, 1), record(1, 10, 5), { ...record(4, 1, 1), target: '.' }];
    const dns = await owned(startDnsServer({ 'SRV _mq._tcp.mq.test': records, 'A a.mq.test': ['127.0.0.1'] }));
    const seen = follow('dns+srv://_mq._tcp.mq.test?refreshInterval=10');
    await until(() => seen.names.length > 0);
    dns.mode = 'failing';
    await until(() => seen.warnings.length > 0);
    expect(seen.names).toEqual([1, 2, 3].map((port) => `tcp://127.0.0.1:${port}`));
  });

  it('moves a client to the broker that the name now gives, but only once its own is gone', async () => {
    const port = await claimPort();
    const [old, fresh] = await Promise.all(
      ['127.0.0.2', '127.0.0.3'].map((host) => owned(startBroker({ listen: [`tcp://${host}:${port}`] }))),
    );
    const dns = await owned(startDnsServer({ 'A mq.test': ['127.0.0.2'] }));
    const mq = await owned(connect(`discovery:(dns://mq.test:${port}?refreshInterval=10)`));
    dns.records = { 'A mq.test': ['127.0.0.3'] };
    const asked = dns.questions;
    await until(() => dns.questions > asked + 6);
    expect(mq.status.uri).toBe(old.uri);
    await old.kill();
    await mq.send('work', 1);
    expect(mq.status.uri).toBe(fresh.uri);
  });

  it('asks the system for a name that DNS does not know', async () => {
    await owned(startDnsServer({}));
    const broker = await owned(startBroker());
    expect((await owned(connect(`discovery:(dns://localhost:${portOf(broker.uri)})`))).status.uri).toBe(broker.uri);
  });

  it('refuses TLS settings that would not be used', () => {
    expect(() => createClient('discovery:(dns://localhost:1)', { tls: {} })).toThrow(/add \?ssl=true/);
    expect(() => createClient('failover:(tcp://127.0.0.1:1)', { tls: {} })).toThrow(/use ssl:\/\//);
  });

  it('names the search when time is up, and lets the process end though the server is mute', async () => {
    const dns = Object.assign(await owned(startDnsServer({})), { mode: 'mute' });
    const script = `
      import dns from 'node:dns';
      import { connect } from 'steadywire';
      dns.setServers(['${dns.address}']);
      await connect('discovery:(dns://mq.test:7)', { timeout: 200 }).catch((error) => console.log(error.message));`;
    const { code, lines } = await owned(runScript(script)).exited;
    expect([code, lines[0]]).toEqual([0, expect.stringContaining('dns://mq.test:7')]);
  });
});

describeWithActiveMq('DNS discovery with TLS', () => {
  const certificates = testCertificates();
  const broker = sharedActiveMq({ persistent: false, ssl: { identity: certificates.issue(['a.mq.test']) } });
  const open = (agent) =>
    owned(
      connect(`discovery:(${agent}?ssl=true)?startupMaxReconnectAttempts=1`, { tls: { ca: certificates.ca.cert } }),
    );
  const serve = () => {
    const srv = [{ target: 'a.mq.test', port: broker.sslPort }];
    const address = ['127.0.0.1'];
    return owned(
      startDnsServer({
        'A a.mq.test': address,
        'A b.mq.test': address,
        'SRV _mq._tcp.mq.test': srv,
        'SRV _mq._tcp.other.test': srv,
      }),
    );
  };

  it('checks the certificate against the name, and not the address', async () => {
    await serve();
    await (await open(`dns://a.mq.test:${broker.sslPort}`)).send('work', 1);
    await expect(open(`dns://b.mq.test:${broker.sslPort}`)).rejects.toMatchObject({ code: 'TLS_FAILED' });
  });

  it('accepts the name of an SRV target only within the domain that was asked', async () => {
    await serve();
    await (await open('dns+srv://_mq._tcp.mq.test')).send('work', 1);
    await expect(open('dns+srv://_mq._tcp.other.test')).rejects.toMatchObject({ code: 'TLS_FAILED' });
  });
});
