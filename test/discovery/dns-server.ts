import { createSocket } from 'node:dgram';
import dns from 'node:dns';
import { once } from 'node:events';
import { AUTHORITATIVE_ANSWER, decode, encode } from 'dns-packet';

const SERVER_FAILURE = 2;

/** A DNS server on loopback, which this process uses until it is disposed of. `records` maps `TYPE name` to data. */
export async function startDnsServer(records) {
  const socket = createSocket('udp4');
  const before = dns.getServers();
  const server = {
    records,
    mode: 'answering' as 'answering' | 'failing' | 'mute',
    questions: 0,
    async [Symbol.asyncDispose]() {
      dns.setServers(before);
      await once(socket.close(), 'close');
    },
    address: '',
  };
  socket.on('message', (query, { port, address }) => {
    server.questions++;
    if (server.mode === 'mute') return;
    const { id, questions } = decode(query);
    const [{ type, name }] = questions;
    const isFailing = server.mode === 'failing';
    const answers = isFailing ? [] : (server.records[`${type} ${name}`] ?? []).map((data) => ({ type, name, data }));
    const flags = isFailing ? SERVER_FAILURE : AUTHORITATIVE_ANSWER;
    socket.send(encode({ type: 'response', id, flags, questions, answers }), port, address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  server.address = `127.0.0.1:${socket.address().port}`;
  dns.setServers([server.address]);
  return server;
}
