import { SteadywireError } from '@steadywire/errors';
import type { Command } from '@steadywire/openwire';
import type { OnResponse } from '../transport.ts';
import type { Channel } from './channel.ts';

/** Once one member has accepted a request, how long a slow one may hold up the response. */
const STRAGGLER_TIMEOUT = 1000;

interface Part {
  readonly command: Command;
  result: 'pending' | 'accepted' | 'reported' | SteadywireError;
}

/**
 * One request made of several members. It has its response once those with a link have responded: success if any has
 * accepted it, with a warning for each refusal. Should all of them later refuse to restore it, it fails after all.
 */
export class Broadcast {
  readonly #subject: string;
  readonly #onResponse: OnResponse;
  readonly #warn: (warning: SteadywireError) => void;
  readonly #parts = new Map<Channel, Part>();
  #state: 'pending' | 'overdue' | 'accepted' | 'ended' = 'pending';
  #timer: NodeJS.Timeout | undefined;

  constructor(subject: string, onResponse: OnResponse, warn: (warning: SteadywireError) => void) {
    this.#subject = subject;
    this.#onResponse = onResponse;
    this.#warn = warn;
  }

  get isPending(): boolean {
    return this.#state === 'pending' || this.#state === 'overdue';
  }

  has(channel: Channel): boolean {
    return this.#parts.has(channel);
  }

  isRefusedBy(channel: Channel): boolean {
    const result = this.#parts.get(channel)?.result;
    return result === 'reported' || result instanceof SteadywireError;
  }

  sendTo(channel: Channel, command: Command): void {
    const part: Part = { command, result: 'pending' };
    command.responseRequired = true;
    this.#parts.set(channel, part);
    channel.send(command, (error) => {
      part.result = error ?? 'accepted';
      // Later, because a response can come before the other members have been asked.
      queueMicrotask(() => this.review());
    });
  }

  /** Forgets all other channels. */
  retain(channels: readonly Channel[]): void {
    for (const channel of this.#parts.keys()) if (!channels.includes(channel)) this.#parts.delete(channel);
  }

  /** Call after any change of the members. */
  review(): void {
    if (this.#state === 'ended') return;
    const parts = [...this.#parts];
    const isAccepted = parts.some(([, { result }]) => result === 'accepted');
    const isAwaited = parts.some(([channel, { result }]) => result === 'pending' && channel.hasLink());
    const refusal = parts.map(([, { result }]) => result).find((result) => result instanceof SteadywireError);
    if (this.#state === 'pending' && isAwaited && isAccepted) {
      this.#timer ??= setTimeout(() => {
        this.#state = 'overdue';
        this.review();
      }, STRAGGLER_TIMEOUT);
    } else if (isAccepted) {
      this.#accept();
    } else if (refusal && !isAwaited) {
      this.end(refusal);
    }
  }

  /** Stops waiting and resending. With a cause, that is the response. */
  end(cause?: SteadywireError): void {
    if (this.#state === 'ended') return;
    this.#state = 'ended';
    clearTimeout(this.#timer);
    for (const [channel, { command, result }] of this.#parts) if (result === 'pending') channel.cancel(command);
    if (cause) this.#onResponse(cause);
  }

  #accept(): void {
    const { isPending } = this;
    this.#state = 'accepted';
    clearTimeout(this.#timer);
    for (const [{ name }, part] of this.#parts) {
      const cause = part.result;
      if (typeof cause === 'string') continue;
      part.result = 'reported';
      this.#warn(new SteadywireError(cause.code, `${name} refused ${this.#subject}: ${cause.message}`, { cause }));
    }
    if (isPending) this.#onResponse(undefined);
  }
}
