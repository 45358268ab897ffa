import { connect } from 'node:net';
import * as wire from '@steadywire/openwire';
import { deferred, Link } from '@steadywire/transports';
import { uniqueName } from './scratch.ts';

const OFFER = { maxFrameSize: 2 ** 30, maxInactivityDuration: 0, maxInactivityInitialDelay: 0, tcpNoDelay: true };

export const queueNamed = (name) => ({ kind: 'queue', name });
export const textOf = ({ message }) => wire.decodeText(message.content);

/** A peer that sends exactly the OpenWire commands that it is told to, for what no real client would do. */
export class WirePeer {
  /** Whatever has arrived that is no answer to a request, and that `next` has not taken. */
  inbox = [];
  #answers = new Map();
  #arrival = deferred();
  #lastId = 0;
  #lastSequence = 0;
  #lastProducer = 1;
  #consumerIds = [];

  /** `to` is a tcp:// address, or a stream. */
  constructor(to, id = `ID:${uniqueName('wire')}`) {
    const url = typeof to === 'string' && new URL(to);
    this.id = id;
    this.socket = url ? connect({ host: url.hostname, port: Number(url.port), noDelay: true }) : to;
    this.link = new Link(this.socket, {
      peerName: 'broker',
      offer: OFFER,
      handshakeTimeout: 0,
      checksFrameSize: false,
    });
    this.closed = new Promise((resolve) => this.link.once('closed', resolve));
    this.link.on('command', (command) => {
      if (this.#answers.has(command.correlationId)) this.#answers.get(command.correlationId)(command);
      else this.inbox.push(command);
      this.#arrival.resolve();
    });
  }

  /** Connects, and waits for the broker to introduce itself. */
  static async open(uri, id) {
    const peer = new WirePeer(uri, id);
    peer.brokerInfo = await peer.next('BrokerInfo');
    return peer;
  }

  static async logIn(uri, { id, ...info } = {}) {
    const peer = await WirePeer.open(uri, id);
    await peer.logIn(info);
    return peer;
  }

  get producerId() {
    return wire.ProducerId.create({ connectionId: this.id, sessionId: 1, value: 1 });
  }

  async logIn(info) {
    const connectionId = wire.ConnectionId.create({ value: this.id });
    await this.request(wire.ConnectionInfo.create({ connectionId, clientId: this.id, ...info }));
    await this.request(
      wire.SessionInfo.create({ sessionId: wire.SessionId.create({ connectionId: this.id, value: 1 }) }),
    );
    await this.request(wire.ProducerInfo.create({ producerId: this.producerId }));
  }

  /** The id of a producer that the broker has not been told of. */
  newProducerId() {
    return { ...this.producerId, value: ++this.#lastProducer };
  }

  async addProducer(destination = null, producerId = this.newProducerId()) {
    await this.request(wire.ProducerInfo.create({ producerId, destination }));
    return producerId;
  }

  /** Resolves at the answer. Rejects with the exception's class and text, or if the link closes. */
  request(command) {
    return new Promise((resolve, reject) => {
      const commandId = ++this.#lastId;
      this.#answers.set(commandId, ({ exception }) => {
        if (exception) reject(new Error(`${exception.className}: ${exception.message}`));
        else resolve();
      });
      this.closed.then(reject);
      this.link.write({ ...command, commandId, responseRequired: true });
    });
  }

  /** Takes the first command of a kind from the inbox, once there is one. */
  async next(kind = 'MessageDispatch') {
    for (;;) {
      const index = this.inbox.findIndex((command) => command.kind === kind);
      if (index >= 0) return this.inbox.splice(index, 1)[0];
      this.#arrival = deferred();
      await Promise.race([this.#arrival.promise, this.closed.then((cause) => Promise.reject(cause))]);
    }
  }

  async take(count) {
    const dispatches = [];
    while (dispatches.length < count) dispatches.push(await this.next());
    return dispatches;
  }

  /** A persistent text message. A string names a queue. */
  message(to, text, { sequence = ++this.#lastSequence, producerId = this.producerId, ...fields } = {}) {
    return wire.Message.create('text', {
      producerId,
      messageId: wire.MessageId.create({ producerId, producerSequenceId: sequence }),
      destination: typeof to === 'string' ? queueNamed(to) : to,
      content: wire.encodeText(text),
      persistent: true,
      ...fields,
    });
  }

  send(to, text, fields) {
    return this.request(this.message(to, text, fields));
  }

  async consume(from, fields) {
    const consumerId = wire.ConsumerId.create({ connectionId: this.id, sessionId: 1, value: ++this.#lastId });
    const destination = typeof from === 'string' ? queueNamed(from) : from;
    await this.request(wire.ConsumerInfo.create({ consumerId, destination, prefetchSize: 1000, ...fields }));
    this.#consumerIds.push(consumerId);
    return consumerId;
  }

  /** Resolves once the broker has taken back what they held. */
  async removeConsumers() {
    for (const objectId of this.#consumerIds.splice(0)) await this.request(wire.RemoveInfo.create({ objectId }));
    // Artemis reads the next command only once it has.
    await this.request(wire.ConnectionControl.create({}));
  }

  /** Drops the link, with nothing left for the broker to take back later. */
  async leave() {
    await this.removeConsumers();
    await this[Symbol.asyncDispose]();
  }

  /** Acknowledges a run of dispatches. */
  ack(type, dispatches, fields) {
    const [first, last] = [dispatches[0], dispatches.at(-1)];
    const range = { firstMessageId: first.message.messageId, lastMessageId: last.message.messageId };
    const { consumerId, destination } = last;
    const ack = { consumerId, destination, ackType: wire.AckType[type], messageCount: dispatches.length };
    return this.request(wire.MessageAck.create({ ...ack, ...range, ...fields }));
  }

  /** Begins a transaction. */
  async begin() {
    const connectionId = wire.ConnectionId.create({ value: this.id });
    const transactionId = wire.LocalTransactionId.create({ connectionId, value: ++this.#lastId });
    const step = (name) =>
      this.request(wire.TransactionInfo.create({ connectionId, transactionId, type: wire.TransactionOperation[name] }));
    await step('begin');
    return { transactionId, commit: () => step('commit'), rollback: () => step('rollback') };
  }

  /** The texts in a queue. The peer must have no other consumer that is being sent messages. */
  async browse(queue) {
    await this.consume(queue, { browser: true, prefetchSize: 1_000_000 });
    const texts = [];
    for (let dispatch = await this.next(); dispatch.message; dispatch = await this.next()) texts.push(textOf(dispatch));
    return texts;
  }

  async [Symbol.asyncDispose]() {
    this.socket.destroy();
    await this.closed;
  }
}
