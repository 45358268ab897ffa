import type { Client, ClientStatus } from '@steadywire/client';
import { printable } from '@steadywire/errors';
import { counted, painterFor } from './style.ts';

const TICK = 250;
const TICKS_PER_RATE = 8;
/** How long a wait may last in silence, and how often it is mentioned again. */
const PATIENCE = { broker: 1000, confirmation: 5000, reminder: 30_000 };

const ERASE_LINE = '\r\x1b[K';

export interface ProgressSettings {
  /** The command, which begins each note. */
  readonly name: string;
  /** The brokers of the connection string, for people to read. */
  readonly addresses: string;
  /** What is counted, such as `sent`. */
  readonly verb: string;
  /** Whether to keep a line on the terminal up to date. */
  readonly isLive: boolean;
  count(status: ClientStatus): number;
}

/** All that a running command says on stderr: notes of outages and long waits, and on a terminal a live line. */
export class Progress {
  /** Keeps the live line away, as while a question is on the screen. */
  isPaused = false;
  readonly #client: Client;
  readonly #settings: ProgressSettings;
  readonly #timer = setInterval(() => this.#tick(), TICK).unref();
  readonly #samples = [{ at: performance.now(), count: 0 }];
  #isDrawn = false;
  #wasDrawn = false;
  #movedAt = performance.now();
  #mentionedAt: number | undefined;
  #retryAt = 0;

  constructor(client: Client, settings: ProgressSettings) {
    this.#client = client;
    this.#settings = settings;
    client
      .on('interrupted', ({ cause }) => {
        this.#restartWait();
        this.note(`Connection lost: ${cause.message}`);
      })
      .on('retrying', ({ delay }) => {
        this.#retryAt = performance.now() + delay;
      })
      .on('resumed', ({ uri }) => this.noteLink(uri, true))
      // The wait for a broker has its own notes.
      .on('warning', ({ code, message }) => code === 'CONNECT_FAILED' || this.note(message));
  }

  /** Prints a line that stays. */
  note(text: string): void {
    this.erase();
    console.error(`${this.#settings.name}: ${printable(text)}`);
  }

  /** Reports the connection, if that is asked for or the wait for it was reported. */
  noteLink(uri: string | undefined, isWanted: boolean): void {
    if (isWanted || this.#mentionedAt !== undefined) this.note(`Connected to ${uri}`);
    this.#restartWait();
  }

  /** Takes the live line off the screen until the next tick. */
  erase(): void {
    if (this.#isDrawn) process.stderr.write(ERASE_LINE);
    this.#isDrawn = false;
  }

  /** Ends the live line. True if there was one, so that a total should take its place. */
  stop(): boolean {
    clearInterval(this.#timer);
    this.erase();
    return this.#wasDrawn;
  }

  #restartWait(): void {
    this.#movedAt = performance.now();
    this.#mentionedAt = undefined;
  }

  #tick(): void {
    const { status } = this.#client;
    const count = this.#settings.count(status);
    const isMoving = count !== this.#samples.at(-1)?.count || status.unconfirmed === 0;
    if (status.state === 'connected' && isMoving) this.#restartWait();
    if (this.#samples.push({ at: performance.now(), count }) > TICKS_PER_RATE) this.#samples.shift();
    this.#mentionWait(status);
    if (this.#settings.isLive && !this.isPaused) this.#draw(status, count);
  }

  #mentionWait({ state, retry, uri, unconfirmed }: ClientStatus): void {
    const patience = state === 'connected' ? PATIENCE.confirmation : PATIENCE.broker;
    const dueAt = this.#mentionedAt === undefined ? this.#movedAt + patience : this.#mentionedAt + PATIENCE.reminder;
    if (performance.now() < dueAt || state === 'closing' || state === 'closed') return;
    this.#mentionedAt = performance.now();
    if (state === 'connected') {
      this.note(`Waiting for ${uri} to confirm ${counted(unconfirmed, 'message')}; the destination may be full`);
    } else {
      this.note(`Waiting for a broker: ${retry?.cause.message ?? `no answer yet from ${this.#settings.addresses}`}`);
    }
  }

  #draw({ state, uri }: ClientStatus, count: number): void {
    const [oldest = { at: 0, count }] = this.#samples;
    const rate = Math.round(((count - oldest.count) * 1000) / (performance.now() - oldest.at));
    const seconds = Math.ceil((this.#retryAt - performance.now()) / 1000);
    const attempt = `${state === 'connecting' ? 'connecting' : 'reconnecting'}${seconds > 0 ? ` in ${seconds} s` : ''}`;
    const line = printable(`${count} ${this.#settings.verb}  ${rate}/s  ${uri ?? attempt}`);
    // A line that wrapped could not be erased.
    const fitted = line.slice(0, (process.stderr.columns || 80) - 1);
    process.stderr.write(ERASE_LINE + painterFor(process.stderr)(uri ? 'dim' : 'yellow', fitted));
    this.#isDrawn = this.#wasDrawn = true;
  }
}
