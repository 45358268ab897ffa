import { parseUri, socketOptions } from '@steadywire/uri';
import { expect, it } from 'vitest';
import { tlsOptionsFor } from '../src/link/tls.ts';

it('takes an undefined TLS option as left out, so that it undoes no restriction', () => {
  const options = socketOptions(parseUri('ssl://localhost:61617?socket.enabledProtocols=TLSv1.3'));
  const given = { minVersion: undefined, rejectUnauthorized: undefined, ca: 'pem' };
  expect(tlsOptionsFor('localhost', options, given)).toMatchObject({
    minVersion: 'TLSv1.3',
    rejectUnauthorized: true,
    ca: 'pem',
  });
});

it.each([
  ['mq-1.example.com', 'mq-1.example.com'],
  ['mq.example.com.', 'mq.example.com'],
  ['my_mq', undefined],
  ['127.0.0.1', undefined],
])('checks the certificate against %s, and names %s in SNI', (host, servername) => {
  const node = parseUri(`ssl://${host}:61617`);
  expect(tlsOptionsFor(node.host, socketOptions(node))).toMatchObject({ host, servername });
});
