import { setImmediate as nextTurn } from 'node:timers/promises';
import { BrokerId, BrokerInfo, ExceptionResponse, Response } from '@steadywire/openwire';
import { parseUri } from '@steadywire/uri';
import { onTestFinished, vi } from 'vitest';
import { createPipe, createStack, Identity, Link, TransportFilter } from '../src/index.ts';
import { CLOSED, KIB } from './fixtures.ts';

export const MAX_FRAME_SIZE = 256 * KIB;
const OFFER = {
  maxFrameSize: MAX_FRAME_SIZE,
  maxInactivityDuration: 0,
  maxInactivityInitialDelay: 0,
  tcpNoDelay: true,
};
/** A pipe takes one turn of the event loop for each write, however busy the machine is. */
const TURNS_TO_REST = 100;

/** Lets both ends of every pipe do all that they can without the clock. */
export async function quiet() {
  for (let turn = 0; turn < TURNS_TO_REST; turn++) await nextTurn();
}

/** Moves the fake clock on. */
export async function elapse(milliseconds) {
  await quiet();
  vi.advanceTimersByTime(milliseconds);
  await quiet();
}

/** The broker's end of any number of pipes. It accepts every request, unless `script` gives 'hold' or an exception. */
export class ScriptedPeer {
  id = 'ID:a';
  isDown = false;
  script = (_command) => undefined;
  links = new Set();
  /** Every command, from all connections. */
  received = [];
  held = [];
  #linkOf = new Map();

  open() {
    if (this.isDown) throw new Error('the peer is down');
    const [near, far] = createPipe();
    const link = new Link(far, { peerName: 'client', offer: OFFER, handshakeTimeout: 0 });
    this.links.add(link);
    link.on('closed', () => this.links.delete(link)).on('command', (command) => this.#onCommand(link, command));
    link.on('ready', () =>
      link.write(BrokerInfo.create({ brokerId: BrokerId.create({ value: this.id }), brokerName: 'scripted' })),
    );
    return near;
  }

  all(kind) {
    return this.received.filter((command) => command.kind === kind);
  }

  hold(kind) {
    this.script = (command) => (command.kind === kind ? 'hold' : undefined);
  }

  refuse(kind, className) {
    this.script = (command) => (command.kind === kind ? { className } : undefined);
  }

  /** Accepts what it has held, and all that follows. */
  release() {
    this.script = () => undefined;
    for (const command of this.held.splice(0)) this.respond(command);
  }

  respond(command, exception) {
    const correlationId = command.commandId;
    const response = exception
      ? ExceptionResponse.create({ correlationId, exception: { message: 'no', ...exception } })
      : Response.create({ correlationId });
    this.#linkOf.get(command).write(response);
  }

  /** Drops every connection, and forgets what came over them. */
  drop() {
    for (const link of this.links) link.destroy(CLOSED);
    [this.received, this.held] = [[], []];
  }

  #onCommand(link, command) {
    this.received.push(command);
    this.#linkOf.set(command, link);
    if (!command.responseRequired) return;
    const verdict = this.script(command);
    if (verdict === 'hold') this.held.push(command);
    else this.respond(command, verdict);
  }
}

/** The stack of a string in which `pipe://a` is `peer`, `pipe://b` is `other`, and `layer://URI` is a plain filter. */
export function stackOf(uri, context = {}) {
  const [peer, other] = [new ScriptedPeer(), Object.assign(new ScriptedPeer(), { id: 'ID:b' })];
  const plugins = {
    pipe: { open: ({ target }) => (target === 'a' ? peer : other).open() },
    layer: { createTransport: ({ target }, build) => new TransportFilter(build(decodeURIComponent(target))) },
  };
  const transport = createStack(parseUri(uri, { customSchemes: Object.keys(plugins) }), {
    identity: new Identity(),
    groupCommit: false,
    maxCacheSize: 1024 * KIB,
    plugins,
    ...context,
  });
  onTestFinished(() => transport.destroy(CLOSED));
  return { transport, peer, other };
}

/** The address of a plain `TransportFilter` over a string. */
export const layered = (uri) => `layer://${encodeURIComponent(uri).replaceAll('(', '%28').replaceAll(')', '%29')}`;

/** A direct transport that has logged in. */
export async function connected(context = {}) {
  const stack = stackOf('pipe://a', context);
  await stack.transport.connect();
  return stack;
}

/** The state of a promise, as `result`: 'pending', 'resolved', or its error. */
export function watch(promise) {
  const watched = { result: 'pending' };
  promise.then(
    () => Object.assign(watched, { result: 'resolved' }),
    (error) => Object.assign(watched, { result: error }),
  );
  return watched;
}
