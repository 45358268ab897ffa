import { Logger, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import type { DiscoveryService, ModuleRef } from '@nestjs/core';
import { type Client, type Consumer, parseDestination } from '@steadywire/client';
import { messageOf, SteadywireError } from '@steadywire/errors';
import { findHandlers, type Handler } from './explorer.ts';
import { getClientToken } from './tokens.ts';

/** Runs the handlers of all the application's clients, from its start to its shutdown. */
export class HandlerRegistry implements OnApplicationBootstrap, OnModuleDestroy {
  readonly #discovery: DiscoveryService;
  readonly #moduleRef: ModuleRef;
  readonly #consumers: Consumer[] = [];
  readonly #failures: { client: Client; text: string }[] = [];
  #isStopping = false;

  constructor(discovery: DiscoveryService, moduleRef: ModuleRef) {
    this.#discovery = discovery;
    this.#moduleRef = moduleRef;
  }

  /** A mistake in a handler's options fails the boot, as it shows at once. The boot never waits for a broker. */
  async onApplicationBootstrap(): Promise<void> {
    const starts = findHandlers(this.#discovery, this.#moduleRef).map((handler) => this.#start(handler));
    await Promise.race([Promise.all(starts), new Promise((resolve) => setImmediate(resolve))]);
  }

  /** Running handlers finish here, while the clients can still send. */
  async onModuleDestroy(): Promise<void> {
    this.#isStopping = true;
    await Promise.all(this.#consumers.map((consumer) => consumer.close()));
  }

  /** The handlers of this client that a broker has refused or ended, each with the cause. */
  failuresOf(client: Client): string[] {
    return this.#failures.filter((failure) => failure.client === client).map(({ text }) => text);
  }

  /** Throws if no client has this name. */
  clientNamed(name: string | undefined): Client {
    try {
      return this.#moduleRef.get(getClientToken(name), { strict: false });
    } catch (cause) {
      const which = name === undefined ? 'without a name' : `named "${name}"`;
      throw new SteadywireError('INVALID_ARGUMENT', `No SteadywireModule makes a client ${which}`, { cause });
    }
  }

  async #start(handler: Handler): Promise<void> {
    const client = this.clientNamed(handler.metadata.client);
    const noteFailure = (cause: unknown): void => {
      if (cause === undefined || this.#isStopping) return;
      const text = `${handler.name}: ${messageOf(cause)}`;
      this.#failures.push({ client, text });
      new Logger('Steadywire').error(text);
    };
    try {
      const consumer = await subscribe(client, handler);
      this.#consumers.push(consumer);
      void consumer.closed.then(noteFailure);
      if (this.#isStopping) await consumer.close();
    } catch (error) {
      noteFailure(error);
      if (isMistake(error))
        throw new SteadywireError(error.code, `${handler.name}: ${error.message}`, { cause: error });
    }
  }
}

function isMistake(error: unknown): error is SteadywireError {
  return error instanceof SteadywireError && ['INVALID_ARGUMENT', 'INVALID_DESTINATION'].includes(error.code);
}

function subscribe(client: Client, { metadata, call }: Handler): Promise<Consumer> {
  const { destination, schema, client: _, ...options } = metadata;
  if (!schema) return client.consume(destination, call, options);
  const { key, destination: parsed } = parseDestination(destination);
  const name = key + destination.replace(/^[^?]*/, '');
  return (parsed.kind.endsWith('topic') ? client.topic(name, schema) : client.queue(name, schema)).consume(
    call,
    options,
  );
}
