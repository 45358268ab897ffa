import type { Message } from '@steadywire/openwire';
import type { PendingSend } from '../sending/pending-send.ts';
import type { SendQueue } from '../sending/send-queue.ts';
import type { BrokerConnection } from './broker-connection.ts';
import type { Flow, SendWindow } from './send-window.ts';

const TICK = 1000;
/** Each question waits at a destination that is still full, so they come after these ticks, and then once a minute. */
const ASK_AT = { ticks: [4, 8, 16, 32], period: 60 };
/** A send may not have had its turn yet when room is first seen. */
const TIMES_WITH_ROOM = 2;

/** A destination whose oldest message has no response. */
interface Stall {
  /** Absent if it has timed out, or has yet to be written. */
  readonly oldest: PendingSend | undefined;
  ticks: number;
  timesWithRoom: number;
}

export interface WatchedParts {
  readonly connection: BrokerConnection;
  readonly queue: SendQueue;
  readonly window: SendWindow;
  hasRoomFor(message: Message): Promise<boolean>;
  onForgotten(key: string): void;
}

/**
 * ActiveMQ sets a send aside while its queue is full, and never responds if an operator then deletes the queue. That
 * would hold up the destination for as long as the connection lasts. Such a send is one that waits although there is room.
 */
export class ForgottenSendWatch {
  readonly #parts: WatchedParts;
  readonly #stalls = new WeakMap<Flow, Stall>();
  readonly #timer = setInterval(() => this.#tick(), TICK).unref();
  #isPinging = false;

  constructor(parts: WatchedParts) {
    this.#parts = parts;
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #tick(): void {
    if (this.#isPinging) return;
    const due = [...this.#parts.window.flows].filter(([key, flow]) => {
      const stall = this.#stallOf(key, flow);
      const ticks = ++stall.ticks;
      return stall.timesWithRoom > 0 || ASK_AT.ticks.includes(ticks) || ticks % ASK_AT.period === 0;
    });
    if (due.length === 0) return;
    // A broker that is only slow responds to the sends before it responds to this.
    this.#isPinging = true;
    this.#parts.connection.ping((error) => {
      this.#isPinging = false;
      if (!error) for (const [key, flow] of due) void this.#ask(key, flow);
    });
  }

  async #ask(key: string, flow: Flow): Promise<void> {
    const { window, hasRoomFor, onForgotten } = this.#parts;
    const stall = this.#stalls.get(flow) as Stall;
    const persists = (): boolean => window.flows.get(key) === flow && this.#stallOf(key, flow) === stall;
    const { timesWithRoom } = stall;
    stall.timesWithRoom = 0;
    if (!persists() || !(await hasRoomFor(flow.message)) || !persists()) return;
    stall.timesWithRoom = timesWithRoom + 1;
    if (stall.timesWithRoom >= TIMES_WITH_ROOM) onForgotten(key);
  }

  #stallOf(key: string, flow: Flow): Stall {
    const oldest = this.#parts.queue.oldestInFlight(key);
    let stall = this.#stalls.get(flow);
    if (!stall || stall.oldest !== oldest) {
      stall = { oldest, ticks: 0, timesWithRoom: 0 };
      this.#stalls.set(flow, stall);
    }
    return stall;
  }
}
