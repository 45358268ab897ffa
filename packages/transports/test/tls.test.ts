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
