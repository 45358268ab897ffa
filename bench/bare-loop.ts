// The least that a client could do over OpenWire, which shows a broker's own limit. Its frames are encoded beforehand
// and written without waiting, and those that arrive are only counted. It would not keep order through a fault.
import { connect, type Socket } from 'node:net';
import * as wire from '@steadywire/openwire';
import { uniqueName } from '../test/support/index.ts';
import { type Job, PREFETCH, type Result } from './job.ts';

const TYPE = { brokerInfo: 2, dispatch: 21, response: 30, exception: 31 };
const OFFER = { maxFrameSize: 2 ** 30, maxInactivityDuration: 0, maxInactivityInitialDelay: 0, tcpNoDelay: true };
const BATCH = 512;
/** Classic reads a queue 200 messages at a time, and goes on only at an acknowledgement. */
const ACK_EVERY = 100;

type BareJob = Pick<Job, 'work' | 'destination' | 'count' | 'size' | 'persistent'>;

/** Artemis is at its fastest with transactions. On Classic they are no match for a client that must avoid them. */
export type BareSends = 'singly' | 'in transactions';

class BareConnection {
  readonly id = wire.ConnectionId.create({ value: `ID:${uniqueName('bare')}` });
  readonly socket: Socket;
  onDispatch: (frame: Buffer) => void = () => {};
  #awaited: { type: number; count: number; resolve: () => void; reject: (error: Error) => void } | undefined;
  #rest: Buffer = Buffer.alloc(0);

  constructor(port: number) {
    this.socket = connect({ host: '127.0.0.1', port, noDelay: true })
      .on('data', (chunk: Buffer) => this.#onChunk(chunk))
      .on('error', (error) => this.#awaited?.reject(error));
  }

  /** Writes bytes, and waits for so many frames of one type. */
  exchange(bytes: Buffer, type: number = TYPE.response, count: number = 1): Promise<void> {
    this.socket.write(bytes);
    return new Promise((resolve, reject) => {
      this.#awaited = { type, count, resolve, reject };
    });
  }

  #onChunk(chunk: Buffer): void {
    const bytes = Buffer.concat([this.#rest, chunk]);
    let start = 0;
    while (start + 4 <= bytes.length) {
      const end = start + 4 + bytes.readInt32BE(start);
      if (end > bytes.length) break;
      const type = bytes[start + 4];
      if (type === TYPE.dispatch) this.onDispatch(bytes.subarray(start, end));
      else if (type === TYPE.exception) this.#awaited?.reject(new Error('The broker refused the bare loop'));
      else if (type === this.#awaited?.type && this.#awaited && --this.#awaited.count === 0) this.#awaited.resolve();
      start = end;
    }
    this.#rest = bytes.subarray(start);
  }
}

const encode = (frames: wire.Frame[]): Buffer => Buffer.concat(frames.map((frame) => wire.encodeFrame(frame)));

function messageFields(connectionId: wire.ConnectionId, { destination: name, size, persistent }: BareJob) {
  const producerId = wire.ProducerId.create({ connectionId: connectionId.value, sessionId: 1, value: 1 });
  return { producerId, destination: { kind: 'queue', name } as const, content: Buffer.alloc(size), persistent };
}

/** Sends that each ask for a response. */
function singleSends({ id }: BareConnection, job: BareJob): Buffer {
  const fields = messageFields(id, job);
  const { producerId } = fields;
  const messages = Array.from({ length: job.count }, (_, index) => {
    const messageId = wire.MessageId.create({ producerId, producerSequenceId: index + 1 });
    return wire.Message.create('bytes', { ...fields, messageId, responseRequired: true });
  });
  return encode([wire.ProducerInfo.create({ producerId }), ...messages]);
}

/** Transactions of sends, each with a ProducerAck, since a send that asks for nothing can block its whole connection. */
function transactions({ id: connectionId }: BareConnection, job: BareJob): Buffer {
  const fields = messageFields(connectionId, job);
  const [{ producerId }, { count }] = [fields, job];
  const frames: wire.Frame[] = [wire.ProducerInfo.create({ producerId, windowSize: 1 })];
  for (let sent = 0; sent < count; ) {
    const transactionId = wire.LocalTransactionId.create({ connectionId, value: sent + 1 });
    const { begin, commit } = wire.TransactionOperation;
    frames.push(wire.TransactionInfo.create({ connectionId, transactionId, type: begin }));
    for (const end = Math.min(count, sent + BATCH); sent < end; ) {
      const messageId = wire.MessageId.create({ producerId, producerSequenceId: ++sent });
      frames.push(wire.Message.create('bytes', { ...fields, messageId, transactionId }));
    }
    const responseRequired = sent === count;
    frames.push(wire.TransactionInfo.create({ connectionId, transactionId, type: commit, responseRequired }));
  }
  return encode(frames);
}

/** Gives the subscription. Only the two ends of each acknowledged range are decoded. */
function drain(connection: BareConnection, { destination: name, count }: BareJob): Buffer {
  const consumerId = wire.ConsumerId.create({ connectionId: connection.id.value, sessionId: 1, value: 1 });
  const consumer = { consumerId, destination: { kind: 'queue', name } as const };
  const idOf = (frame: Buffer) => (wire.decodeFrame(frame) as wire.MessageDispatch).message?.messageId;
  let received = 0;
  let firstMessageId: wire.MessageId | undefined;
  connection.onDispatch = (frame) => {
    const messageCount = (received++ % ACK_EVERY) + 1;
    if (messageCount === 1) firstMessageId = idOf(frame);
    const responseRequired = received === count;
    if (messageCount < ACK_EVERY && !responseRequired) return;
    const range = { ackType: wire.AckType.standard, firstMessageId, lastMessageId: idOf(frame), messageCount };
    connection.socket.write(encode([wire.MessageAck.create({ ...consumer, ...range, responseRequired })]));
  };
  return encode([wire.ConsumerInfo.create({ ...consumer, prefetchSize: PREFETCH, dispatchAsync: true })]);
}

/** Does a `send` or a `drain`. It logs in as fault tolerant, so that Artemis stores an id for each message. */
export async function runBareLoop(port: number, job: BareJob, sends: BareSends): Promise<Result> {
  const connection = new BareConnection(port);
  const { id: connectionId } = connection;
  const sessionId = wire.SessionId.create({ connectionId: connectionId.value, value: 1 });
  const login = wire.ConnectionInfo.create({ connectionId, clientId: connectionId.value, faultTolerant: true });
  try {
    await connection.exchange(encode([wire.offerWireFormat(OFFER)]), TYPE.brokerInfo);
    await connection.exchange(encode([login, wire.SessionInfo.create({ sessionId, responseRequired: true })]));
    const work = job.work === 'drain' ? drain : sends === 'singly' ? singleSends : transactions;
    const bytes = work(connection, job);
    const [start, cpuBefore] = [performance.now(), process.cpuUsage()];
    await connection.exchange(bytes, TYPE.response, work === singleSends ? job.count : 1);
    const { user, system } = process.cpuUsage(cpuBefore);
    return { count: job.count, elapsed: performance.now() - start, cpu: (user + system) / 1000 };
  } finally {
    connection.socket.destroy();
  }
}
