import { createServer } from 'node:tls';
import { BrokerId, BrokerInfo, ExceptionResponse, ProducerAck, Response } from '@steadywire/openwire';
import { Link } from '@steadywire/transports';
import { owned, startListener } from '../support/vitest.ts';

const OFFER = { maxFrameSize: 2 ** 26, maxInactivityDuration: 30_000, maxInactivityInitialDelay: 0, tcpNoDelay: true };

/** How Artemis introduces itself. */
export const LIKE_ARTEMIS = {
  brokerId: BrokerId.create({ value: '0f8fad5b-d9cb-469f-a165-70867728950e' }),
  brokerUrl: '127.0.0.1:61616',
};

/** A broker's refusal of a command. */
export const refusal = ({ commandId }, className, message) =>
  ExceptionResponse.create({ correlationId: commandId, exception: { className, message } });

/**
 * A peer for what real ActiveMQ cannot be made to do. It confirms every command, unless `script(command, peer)`
 * returns true to say that it has dealt with it. Each of `peers` has a `link`, a `socket` and its `commands` so far.
 */
export async function scriptedBroker({ script, offer, tls, port, info = {} } = {}) {
  const peers = [];
  const serve = (socket) => {
    const link = new Link(socket, { peerName: 'client', offer: { ...OFFER, ...offer }, handshakeTimeout: 0 });
    const peer = { link, socket, commands: [], at: performance.now() };
    peers.push(peer);
    link.on('ready', () => link.write(BrokerInfo.create(info)));
    link.on('command', (command) => {
      peer.commands.push(command);
      if (script?.(command, peer) === true) return;
      if (command.responseRequired) link.write(Response.create({ correlationId: command.commandId }));
      else if (command.kind === 'Message' && info === LIKE_ARTEMIS) link.write(ProducerAck.create(command));
    });
  };
  const secure = tls && createServer(tls, serve);
  const listener = await owned(startListener(secure ? (socket) => secure.emit('connection', socket) : serve, port));
  const received = (kind) => peers.flatMap(({ commands }) => commands).filter((command) => command.kind === kind);
  return {
    uri: tls ? `ssl://127.0.0.1:${listener.port}` : listener.uri,
    close: listener.close,
    peers,
    received,
    tell: (command) => peers.at(-1).link.write(command),
  };
}

/** A script that accepts the login, and hangs up just afterwards. */
export function dropAfterLogin({ kind }, { link }) {
  if (kind === 'SessionInfo') link.end();
}
