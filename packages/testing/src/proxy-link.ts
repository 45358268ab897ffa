import type { Socket } from 'node:net';
import { type Condition, type Direction, Faults } from './faults.ts';
import { Lane, reset, type Verdict } from './lane.ts';

/** One client's connection through the proxy. Its faults affect it alone. */
export interface ProxyLink extends Faults {
  /** 1 for the proxy's first link, and so on. */
  readonly number: number;
  /** Resolves once both the client's side and the broker's have closed. */
  readonly closed: Promise<void>;
  /** Resets the client's side. The broker gets all that was forwarded so far, and then the end of the stream. */
  cut(): void;
  /** Resets the client's side only. The broker believes in the link until a later `cut()`. */
  cutClientSide(): void;
}

export type Judge = (link: ProxyLink, direction: Direction, frame: Buffer) => Promise<Verdict | undefined>;

export class Link extends Faults implements ProxyLink {
  readonly number: number;
  readonly closed: Promise<void>;
  readonly #client: Socket;
  readonly #broker: Socket;
  readonly #lanes: Record<Direction, Lane>;

  constructor(number: number, client: Socket, broker: Socket, conditions: Record<Direction, Condition>, judge: Judge) {
    super();
    this.number = number;
    this.#client = client;
    this.#broker = broker;
    // The lanes find a socket's error when they next read from it.
    const closeOf = (socket: Socket): Promise<unknown> =>
      new Promise((resolve) => socket.on('error', () => {}).once('close', resolve));
    this.closed = Promise.all([closeOf(client), closeOf(broker)]).then(() => {});
    const lane = (direction: Direction, source: Socket, sink: Socket): Lane =>
      new Lane(source, sink, conditions[direction], {
        judge: (frame) => judge(this, direction, frame),
        cut: () => this.cut(),
      });
    this.#lanes = { toBroker: lane('toBroker', client, broker), toClient: lane('toClient', broker, client) };
  }

  cut(): void {
    this.cutClientSide();
    this.#broker.end();
  }

  cutClientSide(): void {
    this.#lanes.toBroker.cut();
    this.#lanes.toClient.cut();
    reset(this.#client);
  }

  /** Closes both sides without waiting for either. */
  destroy(): void {
    this.cutClientSide();
    this.#broker.destroy();
  }

  apply(changes: Partial<Condition>, direction: Direction): void {
    this.#lanes[direction].change(changes);
  }
}
