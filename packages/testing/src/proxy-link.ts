import type { Socket } from 'node:net';
import { type Condition, type Direction, Faults } from './faults.ts';
import { Relay, reset, type Verdict } from './relay.ts';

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

export type FrameInspector = (link: ProxyLink, direction: Direction, frame: Buffer) => Promise<Verdict | undefined>;

export class ProxiedLink extends Faults implements ProxyLink {
  readonly number: number;
  readonly closed: Promise<void>;
  readonly #client: Socket;
  readonly #broker: Socket;
  readonly #relays: Record<Direction, Relay>;

  constructor(
    number: number,
    client: Socket,
    broker: Socket,
    conditions: Record<Direction, Condition>,
    inspect: FrameInspector,
  ) {
    super();
    this.number = number;
    this.#client = client;
    this.#broker = broker;
    // Errors are ignored here, since each relay sees its socket's error when it next reads.
    const closeOf = (socket: Socket): Promise<unknown> =>
      new Promise((resolve) => socket.on('error', () => {}).once('close', resolve));
    this.closed = Promise.all([closeOf(client), closeOf(broker)]).then(() => {});
    const relay = (direction: Direction, source: Socket, sink: Socket): Relay =>
      new Relay(source, sink, conditions[direction], {
        inspect: (frame) => inspect(this, direction, frame),
        cut: () => this.cut(),
      });
    this.#relays = { toBroker: relay('toBroker', client, broker), toClient: relay('toClient', broker, client) };
  }

  cut(): void {
    this.cutClientSide();
    this.#broker.end();
  }

  cutClientSide(): void {
    this.#relays.toBroker.cut();
    this.#relays.toClient.cut();
    reset(this.#client);
  }

  /** Closes both sides without waiting for either. */
  destroy(): void {
    this.cutClientSide();
    this.#broker.destroy();
  }

  apply(changes: Partial<Condition>, direction: Direction): void {
    this.#relays[direction].change(changes);
  }
}
