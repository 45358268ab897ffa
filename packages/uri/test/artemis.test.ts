import { expect, it } from 'vitest';
import { parseUri } from '../src/index.ts';

it.each([
  ['(tcp://a:1,tcp://b:2)', 'failover:(tcp://a:1,tcp://b:2)'],
  ['tcp://a:1#tcp://b:2', 'failover:(tcp://a:1,tcp://b:2)'],
  [
    '(tcp://a:1,tcp://b:2)?ha=true&reconnectAttempts=-1&sslEnabled=true',
    'failover:(ssl://a:1,ssl://b:2)?maxReconnectAttempts=-1',
  ],
  ['(tcp://a:1,tcp://b:2?sslEnabled=true)?sslEnabled=false', 'failover:(ssl://a:1,ssl://b:2)'],
  [
    '(tcp://a:1?sslEnabled=true;verifyHost=false,tcp://b:2)',
    'failover:(ssl://a:1?verifyHostName=false,ssl://b:2?verifyHostName=false)',
  ],
  ['tcp://a:1?sslEnabled=true;trustStorePath=/t.jks', 'ssl://a:1?jms.trustStore=/t.jks'],
  ['tcp://a:1?user=ann&password=x&blockOnDurableSend=true', 'tcp://a:1?jms.userName=ann&jms.password=x'],
  ['tcp://a:1?consumerWindowSize=0', 'tcp://a:1?jms.prefetchPolicy.all=0'],
  [
    'tcp://a:1?retryInterval=500&maxRetryInterval=900&connectionTTL=5000',
    'failover:(tcp://a:1?wireFormat.maxInactivityDuration=5000)?initialReconnectDelay=500&maxReconnectDelay=900',
  ],
])('reads %s as %s', (artemis, classic) => {
  expect(parseUri(artemis)).toEqual(parseUri(classic));
});

it.each([
  ['tcp://a:1?ha=true', 'backups'],
  ['tcp://a:1?sslEnabled=yes', 'true or false'],
  ['tcp://a:1?callTimeout=5', 'jms.sendTimeout'],
  ['tcp://a:1?consumerWindowSize=1024', 'bytes'],
  ['tcp://a:1?user=ann&password=ENC(abc)', 'password'],
  ['(tcp://a:1,tcp://b:2)?sslEnabled=true&trustAll=true', 'trustStorePath'],
  ['(tcp://a:1,tcp://b:2)?sslEnable=true', 'sslEnable'],
  ['amqps://ann:secret@a:5671', 'probably ssl://a:61617'],
  ['failover:(amqp://a:5672,amqp://b)?failover.maxReconnectAttempts=5', 'failover:(tcp://a:61616,tcp://b:61616)'],
])('refuses %s', (text, advice) => {
  expect(() => parseUri(text)).toThrow(advice);
});
