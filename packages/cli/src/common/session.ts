import { type Client, createClient } from '@steadywire/client';
import { SteadywireError } from '@steadywire/errors';
import type { OpenEmbedded } from '@steadywire/transports';
import { endpoints } from '@steadywire/uri';
import { type Command, Option } from 'commander';
import { type Access, type AccessFlags, addAccessOptions } from './access.ts';
import { Exit, exitCodeOf, Failure } from './failure.ts';
import { milliseconds } from './program.ts';
import { Progress, type ProgressSettings } from './progress.ts';
import { onSignals } from './signals.ts';

/** How long an orderly stop may take before the way to cut it short is mentioned. */
const SLOW_STOP = 500;

const openEmbedded: OpenEmbedded = async (node, signal) =>
  (await import('@steadywire/broker')).openEmbedded(node, signal);

/** The flags that mq-send and mq-recv share. */
export interface SessionFlags extends AccessFlags {
  readonly clientId?: string | undefined;
  readonly groupCommit?: boolean | undefined;
  readonly connectTimeout?: number | undefined;
  readonly progress?: boolean;
  readonly verbose?: boolean;
}

export function connectTimeoutOption(): Option {
  const description = 'give up after this long without a broker, at the start or later';
  return new Option('--connect-timeout <time>', description).argParser(milliseconds);
}

export function addSessionOptions(program: Command): Command {
  return addAccessOptions(program)
    .option('--client-id <id>', 'JMS client id')
    .addOption(connectTimeoutOption())
    .optionsGroup('Options:')
    .option('--progress', 'show the live line on a terminal even where it could get in the way')
    .option('--no-progress', 'never show it')
    .option('-v, --verbose', 'also report the first connection and the total');
}

/** `isLive` says whether the live line suits, where no flag decides. */
export type SessionSettings = Omit<ProgressSettings, 'addresses'>;

/** A command's client, with its reports on stderr and every way in which it can be told to stop. */
export class CliSession implements AsyncDisposable {
  readonly client: Client;
  readonly progress: Progress;
  readonly #flags: SessionFlags;
  readonly #stopping = new AbortController();
  #abortCause: Error | undefined;
  #outageTimer: NodeJS.Timeout | undefined;

  constructor({ url, tree, ...login }: Access, flags: SessionFlags, settings: SessionSettings) {
    const { clientId, groupCommit } = flags;
    const client = createClient(url, { ...login, clientId, groupCommit }, openEmbedded);
    const isLive = (flags.progress ?? settings.isLive) && process.stderr.isTTY && process.env.TERM !== 'dumb';
    const addresses = endpoints(tree).join(', ');
    this.client = client;
    this.progress = new Progress(client, { ...settings, isLive, addresses });
    this.#flags = flags;
    client
      .on('interrupted', () => this.#limitOutage(addresses))
      .on('resumed', () => clearTimeout(this.#outageTimer))
      // The error that ends the client is not printed here. The operation that it fails reports it, once.
      .on('error', ({ message }) => client.status.state === 'closed' || this.progress.note(message))
      .on('closed', (cause) => cause && this.#abort(asNoBroker(cause)));
    this.#limitOutage(addresses);
    onSignals(
      (cause) => this.#drain(cause),
      (cause) => this.#abort(cause),
    );
  }

  /** Aborts when no more work should be begun. Its reason says why. */
  get stopping(): AbortSignal {
    return this.#stopping.signal;
  }

  /** Waits for the first link. */
  async connect(): Promise<void> {
    await this.client.ready({ signal: this.stopping }).catch((error) => {
      throw this.explain(error);
    });
    clearTimeout(this.#outageTimer);
    this.progress.noteLink(this.client.status.uri, this.#flags.verbose === true);
  }

  /** Why the work ended: the error itself, unless that merely follows from a stop. */
  explain(error: unknown): unknown {
    const isAborted =
      error instanceof SteadywireError ? error.code === 'ABORTED' : (error as Error).name === 'AbortError';
    return this.#abortCause ?? (isAborted ? this.stopping.reason : error);
  }

  /** Prints the total, where it is asked for or replaces a live line. */
  summarize(total: string): void {
    if (this.progress.stop() || this.#flags.verbose) this.progress.note(total);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stopping.abort();
    clearTimeout(this.#outageTimer);
    this.progress.stop();
    await this.client.close();
  }

  #limitOutage(addresses: string): void {
    const { connectTimeout } = this.#flags;
    if (connectTimeout === undefined) return;
    this.#outageTimer = setTimeout(() => {
      const reason = this.client.status.retry?.cause.message ?? `no answer from ${addresses}`;
      this.#abort(new Failure(Exit.noBroker, `No broker within ${connectTimeout} ms: ${reason}`));
    }, connectTimeout).unref();
  }

  #drain(cause: Error): void {
    this.#stopping.abort(cause);
    setTimeout(() => this.progress.note('Finishing what is under way; Ctrl-C again aborts'), SLOW_STOP).unref();
  }

  #abort(cause: Error): void {
    this.#abortCause ??= cause;
    this.#stopping.abort(cause);
    void this.client.close({ timeout: 0 });
  }
}

/** A client that gives up after a time-out has no broker; the status for a time-out is for replies and messages. */
function asNoBroker(cause: SteadywireError): Failure {
  return new Failure(cause.code === 'TIMEOUT' ? Exit.noBroker : exitCodeOf(cause), cause.message);
}
