import { inspect } from 'node:util';
import { clientOptions, displayUri, endpoints, failoverOptions, parseUri } from '@steadywire/uri';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { refusal } from './refusal.ts';

const SECRET = 'Zq7';

test('a secret can be read, but is not shown', () => {
  const tree = parseUri(
    `failover:(tcp://me:${SECRET}@a:1,hub://me:${SECRET}@b?token=${SECRET})?updateURIsURL=https://me:${SECRET}@c/list?sig=${SECRET}`,
    { customSchemes: ['hub'] },
  );
  expect(clientOptions(tree)['jms.password']).toBe(SECRET);
  const objects = [tree, clientOptions(tree), failoverOptions(tree)];
  const shown = [displayUri(tree), ...endpoints(tree), inspect(objects, { depth: null }), JSON.stringify(objects)];
  expect(shown.join()).not.toContain(SECRET);
  expect(displayUri(tree)).toContain('jms.userName=me&jms.password=***');
});

test.each([
  [`tcp://me:${SECRET}@a:1?bogus=1`, '"bogus"'],
  [`tcp://me:${SECRET}@a`, '"a" has no port'],
  [`me:${SECRET}@a:1`, 'scheme'],
  [`tcp://a:1?jms.password=${SECRET}&bogus=1`, '"bogus"'],
  [`tcp://a:1?jms.pasword=${SECRET}`, 'did you mean jms.password?'],
  [`tcp://a:1?jms.password:${SECRET}`, 'name=value'],
  [`tcp://a:1?jms.password=a&${SECRET}`, 'percent-encode'],
  [`tcp://a:1?trace=true;jms.password=${SECRET}`, 'joined by &'],
  [`failover:(tcp://a:1?jms.password=${SECRET},tcp://b)`, '"b" has no port'],
  [`failover:(tcp://me:${SECRET}@a:1,tcp://me:other@b:1)`, 'conflicting'],
  ['tcp://a:x?jms.userName=me@example.org', 'not "x"'],
])('the error for %s names the fault alone', (text, words) => {
  const error = refusal(text);
  expect(error.message).toContain(words);
  expect(inspect(error)).not.toContain(SECRET);
});

test('no part of a password that was not encoded shows in an error', () => {
  const reserved = fc.constantFrom(...'&,()/?@:;%# $<>[]');
  const password = fc
    .tuple(fc.constantFrom('', '123', SECRET), fc.array(fc.oneof(reserved, fc.constant(SECRET)), { maxLength: 8 }))
    .map(([start, rest]) => start + rest.join(''));
  const places = fc.constantFrom(
    'tcp://me:PASSWORD@a:1?bogus=1',
    'failover:(tcp://me:PASSWORD@a:1,tcp://me:PASSWORD@b:1)?bogus=1',
    'tcp://a:1?jms.password=PASSWORD&bogus=1',
    'failover:(tcp://a:1?jms.password=PASSWORD,tcp://b:1)?bogus=1',
    'failover:(tcp://a:1)?bogus=1&connection.Password=PASSWORD',
  );
  fc.assert(
    fc.property(password, places, (secret, place) => {
      expect(refusal(place.split('PASSWORD').join(secret)).message.toLowerCase()).not.toContain(SECRET.toLowerCase());
    }),
    { seed: 1, numRuns: 2000 },
  );
});
