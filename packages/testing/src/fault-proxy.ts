import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { SteadywireError } from '@steadywire/errors';
import { decodeFrame, type Frame } from '@steadywire/openwire';
import { type Condition, type Direction, Faults, HEALTHY } from './faults.ts';
import { ProxiedLink, type ProxyLink } from './proxy-link.ts';
import { reset, type Verdict } from './relay.ts';

/** An OpenWire frame on its way through the proxy. */
export interface ProxyFrame {
  /** The link that carries it. */
  readonly link: ProxyLink;
  /** Which way it travels. */
  readonly direction: Direction;
  /** OpenWire's type code: 7 for a transaction command, 23 to 29 for a message, 30 for a response, and so on. */
  readonly type: number;
  /** All of it, size prefix included. */
  readonly bytes: Buffer;
  /** Its fields. Needs loose encoding, which any link with Steadywire at one end has. */
  decode(): Frame;
}

/** Decides what becomes of a frame; no verdict means `forward`. Later frames in its direction wait for a promise. */
export type FrameHook = (frame: ProxyFrame) => Verdict | void | Promise<Verdict | undefined> | Promise<void>;

const TYPE_OFFSET = 4;
const SOCKET_OPTIONS = { allowHalfOpen: true, noDelay: true };

/** A TCP proxy on loopback that breaks links on request. Its lasting faults apply to open links and to later ones. */
export class FaultProxy extends Faults {
  /** The port that the proxy listens on. */
  readonly port: number;
  /** What clients connect to, in place of the broker's address. */
  readonly uri: string;
  readonly #server: Server;
  readonly #links = new Set<ProxiedLink>();
  readonly #conditions: Record<Direction, Condition> = { toBroker: HEALTHY, toClient: HEALTHY };
  #linkCount = 0;
  #refusedCount = 0;
  #isRefusing = false;
  #hook: FrameHook | undefined;
  #hookFailure: SteadywireError | undefined;

  /** Use `startFaultProxy`. */
  constructor(server: Server, target: URL) {
    super();
    this.#server = server.on('connection', (client) => this.#accept(client, target));
    this.port = (server.address() as AddressInfo).port;
    this.uri = `${target.protocol}//127.0.0.1:${this.port}`;
  }

  /** The links that are open on either side, oldest first. */
  get links(): ProxyLink[] {
    return [...this.#links];
  }

  /** How many links there have been, closed ones included. */
  get linkCount(): number {
    return this.#linkCount;
  }

  /** How many connections `refuse()` has turned away. */
  get refusedCount(): number {
    return this.#refusedCount;
  }

  /** Cuts every link; see `ProxyLink.cut`. Clients may connect again. */
  cut(): void {
    for (const link of this.#links) link.cut();
  }

  /** Cuts the client's side of every link; see `ProxyLink.cutClientSide`. */
  cutClientSide(): void {
    for (const link of this.#links) link.cutClientSide();
  }

  /** Resets each new connection at once, until `heal()`. Open links carry on. */
  refuse(): void {
    this.#isRefusing = true;
  }

  /** Ends every lasting fault, and takes new links again. The frame hook stays. */
  override heal(): void {
    this.#isRefusing = false;
    super.heal();
  }

  /** Sets the one frame hook, or removes it. A fault that the hook starts applies from that very frame on. */
  onFrame(hook: FrameHook | undefined): void {
    this.#hook = hook;
  }

  /** Ends every link and stops listening. Rejects if the frame hook ever threw, which also cut its link. */
  async close(): Promise<void> {
    const links = [...this.#links];
    for (const link of links) link.destroy();
    await Promise.all([new Promise((resolve) => this.#server.close(resolve)), ...links.map((link) => link.closed)]);
    if (this.#hookFailure) throw this.#hookFailure;
  }

  /** The same as `close()`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  protected apply(changes: Partial<Condition>, direction: Direction): void {
    this.#conditions[direction] = { ...this.#conditions[direction], ...changes };
    for (const link of this.#links) link.apply(changes, direction);
  }

  #accept(client: Socket, target: URL): void {
    if (this.#isRefusing) {
      this.#refusedCount++;
      reset(client.on('error', () => {}));
      return;
    }
    const host = target.hostname.replace(/^\[|\]$/g, '');
    const broker = connect({ ...SOCKET_OPTIONS, host, port: Number(target.port) });
    const link = new ProxiedLink(++this.#linkCount, client, broker, this.#conditions, this.#inspect.bind(this));
    this.#links.add(link);
    link.closed.then(() => this.#links.delete(link));
  }

  async #inspect(link: ProxyLink, direction: Direction, bytes: Buffer): Promise<Verdict | undefined> {
    try {
      const type = bytes.readUInt8(TYPE_OFFSET);
      return (await this.#hook?.({ link, direction, type, bytes, decode: () => decodeFrame(bytes) })) ?? undefined;
    } catch (cause) {
      this.#hookFailure ??= new SteadywireError('HANDLER_FAILED', "The fault proxy's frame hook threw", { cause });
      return 'cut';
    }
  }
}

/** Starts a fault proxy in front of the broker at `target`, such as `tcp://127.0.0.1:61616`, on `port` or a free one. */
export async function startFaultProxy(target: string, { port = 0 }: { port?: number } = {}): Promise<FaultProxy> {
  const address = URL.canParse(target) ? new URL(target) : undefined;
  if (!address?.port) {
    throw new SteadywireError('INVALID_ARGUMENT', 'A fault proxy needs one address, written scheme://host:port');
  }
  const server = createServer(SOCKET_OPTIONS);
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return new FaultProxy(server, address);
}
