import type { Client, ConnectOptions, connect, SteadywireError } from 'steadywire';
import type { History } from './history.ts';

/** The client under test. */
export interface Build {
  readonly connect: typeof connect;
  /** Part of the path of each of its files. */
  readonly folder: string;
}

/** What the workload throws on purpose, in a handler or a transaction. */
export class PlannedFailure extends Error {}

/** Opens the clients of a run, and writes down the errors that they report. */
export class Clients {
  readonly #build: Build;
  readonly #options: ConnectOptions;
  readonly #history: History;
  readonly #all: Client[] = [];

  constructor(build: Build, options: ConnectOptions, history: History) {
    this.#build = build;
    this.#options = options;
    this.#history = history;
  }

  get areConnected(): boolean {
    return this.#all.every(({ status }) => status.state === 'connected');
  }

  async connect(uri: string, options?: ConnectOptions): Promise<Client> {
    const client = await this.#build.connect(uri, { ...this.#options, ...options });
    client.on('warning', (warning) => warning.code === 'MESSAGES_MISSED' && this.report(warning));
    this.#all.push(client.on('error', (error) => this.#isExpected(error) || this.report(error)));
    return client;
  }

  report({ code, message }: SteadywireError): void {
    this.#history.errors.push(`${code}: ${message}`);
  }

  async close(): Promise<void> {
    await Promise.all(this.#all.map((client) => client.close()));
  }

  #isExpected({ code, cause }: SteadywireError): boolean {
    // The broker also reports by itself the refusal of a transacted send that asked for no response.
    if (code === 'BROKER_FULL') return this.#history.broker.refusesWhenFull;
    if (code !== 'HANDLER_FAILED') return false;
    const causeCode = (cause as SteadywireError | undefined)?.code;
    if (causeCode === 'BROKER_FULL') return this.#history.broker.refusesWhenFull;
    // A planned hang ends with TIMEOUT. Any other would show as a message that is handled twice.
    return (
      cause instanceof PlannedFailure ||
      ['TIMEOUT', 'TRANSACTION_ROLLED_BACK', 'TRANSACTION_UNKNOWN'].includes(causeCode)
    );
  }
}
