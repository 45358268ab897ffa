// What the two STOMP libraries share: the socket, the headers, and request/reply.
import { readFileSync } from 'node:fs';
import { connect as connectTcp, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { DELAY, type Job, PREFETCH } from '../job.ts';
import { type Body, type Connection, propertiesOf } from './driver.ts';

export type Headers = Record<string, string>;

/** The few calls in which the libraries differ. */
export interface StompClient {
  send(headers: Headers, body: Buffer | string, onReceipt?: () => void): void;
  subscribe(headers: Headers, onMessage: (headers: Headers, body: Uint8Array | string) => void): void;
  transact(headers: Headers, body: Buffer | string, count: number): Promise<void>;
  close(): Promise<void>;
}

export function openSocket({ url, trust }: Job): Socket {
  const [host, port] = url.split(':');
  const address = { host, port: Number(port) };
  return (trust ? connectTls({ ...address, ca: readFileSync(trust) }) : connectTcp(address)).setNoDelay(true);
}

export function overStomp(job: Job, client: StompClient): Connection {
  const destination = `/${job.topic ? 'topic' : 'queue'}/${job.destination}`;
  const headers = { destination, persistent: String(job.persistent), ...propertiesOf(job) };
  const delayed = { ...headers, AMQ_SCHEDULED_DELAY: String(DELAY) };
  const subscription = { ack: 'client-individual', 'activemq.prefetchSize': String(PREFETCH) };
  const encode = (body: Body): Buffer | string =>
    job.body === 'json' ? JSON.stringify(body) : (body as Buffer | string);
  // A connection's frames are handled in order, so this receipt shows that the subscriptions before it stand.
  const barrier = (): Promise<void> =>
    new Promise((resolve) => client.send({ destination: '/topic/barrier' }, '', resolve));
  // One responder answers in order.
  const awaitingReply: (() => void)[] = [];
  let hasReplyQueue = false;
  return {
    send: (body, done, isDelayed) => client.send(isDelayed ? delayed : headers, encode(body), done),
    consume(name, onMessage) {
      client.subscribe({ ...subscription, destination: `/queue/${name}` }, (_, body) => {
        if (job.body === 'json') JSON.parse(body as string);
        onMessage();
      });
      return barrier();
    },
    transact: (body, count) => client.transact(headers, encode(body), count),
    respond() {
      client.subscribe({ ...subscription, destination }, (request, body) => {
        client.send({ destination: request['reply-to'] as string }, Buffer.from(body), () => {});
      });
      return barrier();
    },
    request(body) {
      const replyTo = '/temp-queue/replies';
      if (!hasReplyQueue) client.subscribe({ ...subscription, destination: replyTo }, () => awaitingReply.shift()?.());
      hasReplyQueue = true;
      return new Promise<void>((resolve) => {
        awaitingReply.push(resolve);
        client.send({ ...headers, 'reply-to': replyTo }, encode(body), () => {});
      });
    },
    close: () => client.close(),
  };
}
