import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { scratchDirectory, testCertificates } from '../../../../test/support/vitest.ts';
import { parseConfig, readTls } from '../../src/config/index.ts';
import { invalid } from './support.ts';

describe('options in code', () => {
  it('default to memory, on a free loopback port', () => {
    const { listen, dataDir } = parseConfig();
    expect([listen.map(({ uri }) => uri), dataDir]).toEqual([['tcp://127.0.0.1:0'], undefined]);
  });

  it.each([
    [1000, 1000],
    ['1000', 1000],
    ['12 b', 12],
    [' 64 mb ', 64 * 1024 ** 2],
    ['1.5GiB', 1.5 * 1024 ** 3],
    ['2K', 2048],
  ])('read the size %j', (memory, bytes) => {
    expect(parseConfig({ limits: { memory } }).limits.memory).toBe(bytes);
  });

  it('read a word in any case', () => {
    const { policies } = parseConfig({ policies: [{ destinations: 'a', deadLetter: { strategy: ' Discard' } }] });
    expect(policies[0].deadLetter.strategy).toBe('discard');
  });

  it('bring destinations into one form', () => {
    const { destinations } = parseConfig({ destinations: ['a', '/topic/b', 'topic://c, d,queue://e'] });
    expect(destinations).toEqual(['queue://a', 'topic://b', 'topic://c', 'topic://d', 'queue://e']);
  });

  it.each([
    [{ datadir: 'x' }, /Unrecognized key: "datadir"/],
    [{ limits: { memory: '1,000' } }, /limits\.memory: expected a size/],
    [{ limits: { memory: '1.000' } }, /limits\.memory: expected a size/],
    [{ limits: { store: -1 } }, /limits\.store/],
    [{ listen: [{ uri: 'tcp://127.0.0.1:0', updateClusterClients: 'maybe' }] }, /listen\[0\].*true or false/],
    [{ destinations: ['topics://a'] }, /is no destination/],
    [{ networkConnectors: [{ uri: 'static:(tcp://127.0.0.1:1)', prefetchSize: 0 }] }, /prefetchSize/],
    [{ authorization: {} }, /authorization needs authentication/],
    [{ authentication: { users: Array(2).fill({ username: 'u', password: 'p' }) } }, /u is listed twice/],
    [{ tls: { key: 'a', keyFile: 'b' } }, /key or keyFile, not both/],
  ])('refuse %j', (options, message) => {
    expect(() => parseConfig(options)).toThrow(invalid(message));
  });
});

describe('TLS files', () => {
  it('are read', () => {
    const { server, ca } = testCertificates();
    const options = readTls({ keyFile: server.keyFile, cert: server.cert, caFile: ca.certFile });
    expect([options.key, options.cert, options.ca].map(String)).toEqual([server.key, server.cert, ca.cert]);
  });

  it('are refused, with the remedy, in forms that Node cannot read', () => {
    const pfxFile = join(scratchDirectory(), 'broker.ks');
    writeFileSync(pfxFile, Buffer.from('feedfeed00000002', 'hex'));
    expect(() => readTls({ pfxFile })).toThrow(invalid(/broker\.ks.*keytool -importkeystore/));
    expect(() => readTls({ caFile: testCertificates().ca.pkcs12File })).toThrow(invalid(/keytool -list -rfc/));
    expect(() => readTls({ keyFile: `${pfxFile}.absent` })).toThrow(invalid(/ENOENT/));
  });
});
