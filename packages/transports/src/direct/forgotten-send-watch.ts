import type { Message } from '@steadywire/openwire';
import type { PendingSend } from '../sending/pending-send.ts';
import type { SendQueue } from '../sending/send-queue.ts';
import type { BrokerConnection } from './broker-connection.ts';
import type { Flow, SendWindow } from './send-window.ts';
import { STALL_TICK, Stall } from './stall.ts';

export interface WatchedParts {
  readonly connection: BrokerConnection;
  readonly queue: SendQueue;
  readonly window: SendWindow;
  hasRoomFor(message: Message): Promise<boolean>;
  onForgotten(key: string): void;
}

/** Finds the sends that the broker has forgotten, which would hold up their destination as long as the connection lasts. */
export class ForgottenSendWatch {
  readonly #parts: WatchedParts;
  /** With the send that is waited for, which is absent if it has timed out or has yet to be written. */
  readonly #stalls = new WeakMap<Flow, { readonly oldest: PendingSend | undefined; readonly stall: Stall }>();
  readonly #timer = setInterval(() => this.#tick(), STALL_TICK).unref();
  #isPinging = false;

  constructor(parts: WatchedParts) {
    this.#parts = parts;
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #tick(): void {
    if (this.#isPinging) return;
    const due = [...this.#parts.window.flows]
      .map(([key, flow]) => ({ key, flow, stall: this.#stallOf(key, flow) }))
      .filter(({ stall }) => stall.tick());
    if (due.length === 0) return;
    // A broker that is only slow responds to the sends before it responds to this.
    this.#isPinging = true;
    this.#parts.connection.ping((error) => {
      this.#isPinging = false;
      if (!error) for (const { key, flow, stall } of due) void this.#ask(key, flow, stall);
    });
  }

  async #ask(key: string, flow: Flow, stall: Stall): Promise<void> {
    const { window, hasRoomFor, onForgotten } = this.#parts;
    const persists = (): boolean => window.flows.get(key) === flow && this.#stallOf(key, flow) === stall;
    if (persists() && (await stall.isForgotten(() => hasRoomFor(flow.message))) && persists()) onForgotten(key);
  }

  #stallOf(key: string, flow: Flow): Stall {
    const oldest = this.#parts.queue.oldestInFlight(key);
    const known = this.#stalls.get(flow);
    if (known && known.oldest === oldest) return known.stall;
    const stall = new Stall();
    this.#stalls.set(flow, { oldest, stall });
    return stall;
  }
}
