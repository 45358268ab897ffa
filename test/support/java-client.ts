import type { JavaBody, JavaMessage, JavaSendOptions } from './java-messages.ts';
import { uniqueName } from './scratch.ts';

/** Runs `op` on the object in the JVM whose handle is `target`. */
export type Call = <T>(op: string, target: number, args?: object) => Promise<T>;

export type AcknowledgeMode = 'auto' | 'client' | 'dups-ok' | 'individual' | 'transacted';

/** How long to wait for a message that is expected, with room for a loaded machine. */
const PATIENCE = 20_000;

/** Stands for an object in the JVM. Calls run in parallel there, so await each one whose order matters. */
abstract class Remote {
  protected readonly call: Call;
  readonly #handle: number;

  constructor(call: Call, handle: number) {
    this.call = call;
    this.#handle = handle;
  }

  close(): Promise<void> {
    return this.run('close');
  }

  /** Closes, and does not mind a broker that has gone. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.close().catch(() => {});
  }

  protected run<T>(op: string, args?: object): Promise<T> {
    return this.call(op, this.#handle, args);
  }
}

export class JavaConnection extends Remote {
  async session(mode: AcknowledgeMode = 'auto'): Promise<JavaSession> {
    return new JavaSession(this.call, await this.run('session', { mode }));
  }

  /** What has happened so far: `interrupted`, `resumed`, and the text of each asynchronous exception. */
  events(): Promise<string[]> {
    return this.run('events');
  }

  brokerName(): Promise<string> {
    return this.run('brokerName');
  }

  /** Pauses delivery to every consumer. */
  stop(): Promise<void> {
    return this.run('stop');
  }

  start(): Promise<void> {
    return this.run('start');
  }

  /** Closes the socket with no goodbye, as a crash would. */
  abort(): Promise<void> {
    return this.run('abort');
  }
}

/** Destinations are written `name` (a queue), `queue://name` or `topic://name`, with ActiveMQ's `?options`. */
export class JavaSession extends Remote {
  /** Sends a message, a TextMessage for a string, and returns its id. */
  send(destination: string, body: string | JavaBody, options: JavaSendOptions = {}): Promise<string> {
    const typedBody = typeof body === 'string' ? { type: 'text', value: body } : body;
    return this.run('send', { ...options, destination, body: typedBody });
  }

  /** Sends `count` TextMessages that count up from `first` (1), padded with spaces to `size` characters. */
  sendNumbered(
    destination: string,
    count: number,
    options: JavaSendOptions & { first?: number; size?: number } = {},
  ): Promise<void> {
    return this.run('sendNumbered', { ...options, destination, count });
  }

  async consumer(
    destination: string,
    options: { selector?: string; durable?: string; noLocal?: boolean } = {},
  ): Promise<JavaConsumer> {
    return new JavaConsumer(this.call, await this.run('consumer', { ...options, destination }));
  }

  /** One message from a queue, through a consumer that is closed again. */
  async receive(destination: string, timeout = PATIENCE): Promise<JavaMessage | undefined> {
    // With no prefetch, the messages behind this one are left alone.
    const consumer = await this.consumer(`${destination}?consumer.prefetchSize=0`);
    return consumer.receive(timeout).finally(() => consumer.close());
  }

  browse(destination: string, selector?: string): Promise<JavaMessage[]> {
    return this.run('browse', { destination, selector });
  }

  /** Sends, and waits for the answer on a new temporary queue. */
  async request(
    destination: string,
    body: string | JavaBody,
    { timeout = PATIENCE, ...options }: JavaSendOptions & { timeout?: number } = {},
  ): Promise<JavaMessage | undefined> {
    const replyTo = await this.createTemporary('queue');
    const consumer = await this.consumer(replyTo);
    await this.send(destination, body, { correlationId: uniqueName('request'), ...options, replyTo });
    return consumer.receive(timeout).finally(() => consumer.close());
  }

  /** Answers as Spring does: under the request's correlation id, or else its message id. */
  async reply(request: JavaMessage, body: string | JavaBody, options: JavaSendOptions = {}): Promise<string> {
    if (!request.replyTo) throw new Error(`${request.id} has no replyTo`);
    return this.send(request.replyTo, body, { correlationId: request.correlationId ?? request.id, ...options });
  }

  /** Makes a temporary destination and returns its name. */
  createTemporary(kind: 'queue' | 'topic' = 'queue'): Promise<string> {
    return this.run('createTemporary', { kind });
  }

  deleteTemporary(destination: string): Promise<void> {
    return this.run('deleteTemporary', { destination });
  }

  unsubscribe(name: string): Promise<void> {
    return this.run('unsubscribe', { name });
  }

  async acknowledge({ id, handle }: JavaMessage): Promise<void> {
    if (handle === undefined) throw new Error(`${id} did not come from a client or individual session`);
    await this.call('acknowledge', handle);
  }

  commit(): Promise<void> {
    return this.run('commit');
  }

  rollback(): Promise<void> {
    return this.run('rollback');
  }

  recover(): Promise<void> {
    return this.run('recover');
  }
}

export class JavaConsumer extends Remote {
  /** The next message, or undefined after `timeout`. A timeout of 0 is `receiveNoWait`. */
  receive(timeout = PATIENCE): Promise<JavaMessage | undefined> {
    return this.run('receive', { timeout });
  }

  /** The texts of the next `count` TextMessages, without trailing spaces; fewer if none comes for `timeout`. */
  drain(count: number, timeout = PATIENCE): Promise<string[]> {
    return this.run('drain', { count: Math.min(count, 2 ** 31 - 1), timeout });
  }
}
