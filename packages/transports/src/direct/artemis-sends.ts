import { setTimeout as delay } from 'node:timers/promises';
import type { SteadywireError } from '@steadywire/errors';
import type { Message, ProducerId } from '@steadywire/openwire';
import type { Identity } from '../identity.ts';
import type { OnResponse } from '../transport.ts';
import type { ArtemisProducers, ProducerSession } from './artemis-producers.ts';
import type { BrokerConnection } from './broker-connection.ts';

/** Each send in flight has a producer to itself, which the broker's console lists. */
const MAX_IN_FLIGHT = 512;
const SWEEP_INTERVAL = 5000;
/** How often a ping looks for sends that the broker has passed over. */
const CHECK_INTERVAL = 5;
/** How long such a send has to be confirmed before the broker is asked about it. */
const GRACE = 100;
/** How long an address that was full gets one send at a time. */
const CAUTION = 60_000;

/** For each client, until when each address is treated with caution. It outlasts a connection, as a full address does. */
const cautions = new WeakMap<Identity, Map<string, number>>();

interface Slot {
  readonly producerId: ProducerId;
  send: InFlight | undefined;
}

interface InFlight {
  readonly slot: Slot;
  readonly message: Message;
  readonly onResponse: OnResponse;
  /** Whether the broker has responded to a later ping, and so has set this aside or refused it. */
  isPassedOver: boolean;
}

/**
 * Pipelines the sends outside transactions. Their session never sees a transaction: Artemis would store a send that it
 * had set aside in whichever one the session saw last.
 */
export class ArtemisSends {
  readonly #connection: BrokerConnection;
  readonly #producers: ArtemisProducers;
  readonly #cautions: Map<string, number>;
  readonly #inFlight = new Set<InFlight>();
  readonly #free: Slot[] = [];
  readonly #awaitingCommit: OnResponse[] = [];
  /** By destination, in order. */
  readonly #passedOver = new Map<string, InFlight[]>();
  /** The destinations whose last verdict was a refusal. */
  readonly #refusing = new Set<string>();
  #session: ProducerSession | undefined;
  #checking: NodeJS.Timeout | undefined;

  constructor(connection: BrokerConnection, producers: ArtemisProducers) {
    this.#connection = connection;
    this.#producers = producers;
    this.#cautions = cautions.get(connection.identity) ?? new Map();
    cautions.set(connection.identity, this.#cautions);
    const sweeper = setInterval(() => this.#sweep(), SWEEP_INTERVAL).unref();
    connection.once('closed', () => {
      clearInterval(sweeper);
      clearTimeout(this.#checking);
    });
  }

  /** A new send can overtake those that wait at a full address, so none follows until they are stored. */
  mayPipeline({ destination }: Message): boolean {
    return this.#inFlight.size < MAX_IN_FLIGHT && !this.#cautions.has(destination.name);
  }

  write(message: Message, onResponse: OnResponse): SteadywireError | undefined {
    const slot = this.#free.pop() ?? this.#openSlot();
    const unwritable = this.#producers.write(message, slot.producerId, null);
    if (unwritable) {
      this.#free.push(slot);
      return unwritable;
    }
    slot.send = { slot, message, onResponse, isPassedOver: false };
    this.#inFlight.add(slot.send);
    this.#checking ??= setTimeout(this.#check, CHECK_INTERVAL);
    return undefined;
  }

  #openSlot(): Slot {
    this.#session ??= this.#producers.openSession();
    const onAck = (): void => slot.send && this.#settle(slot.send, undefined);
    const slot: Slot = { producerId: this.#producers.open(this.#session, onAck), send: undefined };
    return slot;
  }

  #settle(send: InFlight, error: SteadywireError | undefined): void {
    if (this.#connection.signal.aborted || !this.#inFlight.delete(send)) return;
    const { slot } = send;
    slot.send = undefined;
    // A ProducerAck may still come for a send that was passed over, and must not be taken for that of another.
    if (send.isPassedOver) this.#producers.close(slot.producerId);
    else this.#free.push(slot);
    if (error) this.#refusing.add(send.message.destination.name);
    else if (this.#refusing.size > 0) this.#refusing.delete(send.message.destination.name);
    if (error || !send.message.persistent) send.onResponse(error);
    else if (this.#awaitingCommit.push(send.onResponse) === 1) process.nextTick(this.#confirmAfterPing);
  }

  /**
   * At an address that pages, a killed Artemis can lose its last confirmed sends: it counts finished writes, so later
   * sends' pages can stand in for an earlier one's commit. A request made after the confirmation waits for all so far.
   */
  readonly #confirmAfterPing = (): void => {
    const confirmations = this.#awaitingCommit.splice(0);
    this.#connection.ping(() => {
      if (!this.#connection.signal.aborted) for (const confirm of confirmations) confirm(undefined);
    });
  };

  /** Artemis confirms in order, so a send that is still in flight at the response to a later ping was passed over. */
  readonly #check = (): void => {
    const earlier = [...this.#inFlight].filter(({ isPassedOver }) => !isPassedOver);
    if (earlier.length === 0 || this.#connection.signal.aborted) {
      this.#checking = undefined;
      return;
    }
    this.#connection.ping(() => {
      if (this.#connection.signal.aborted) return;
      for (const send of earlier) if (this.#inFlight.has(send)) this.#onPassedOver(send);
      this.#checking = setTimeout(this.#check, CHECK_INTERVAL);
    });
  };

  #onPassedOver(send: InFlight): void {
    const { name } = send.message.destination;
    send.isPassedOver = true;
    this.#cautions.set(name, performance.now() + CAUTION);
    const others = this.#passedOver.get(name);
    if (others) others.push(send);
    else void this.#askInTurn(name, [send]);
  }

  async #askInTurn(name: string, sends: InFlight[]): Promise<void> {
    const { signal } = this.#connection;
    this.#passedOver.set(name, sends);
    for (let send = sends.shift(); send && !signal.aborted; send = sends.shift()) {
      if (this.#inFlight.has(send) && !this.#refusing.has(name))
        await delay(GRACE, undefined, { signal }).catch(() => {});
      if (this.#inFlight.has(send)) this.#settle(send, await this.#ask(send));
    }
    this.#passedOver.delete(name);
  }

  /** Writes a send again, for a verdict. If the first copy was only set aside, the broker drops this one by its id. */
  async #ask(send: InFlight): Promise<SteadywireError | undefined> {
    const { message, slot } = send;
    const refusal = this.#session?.refusal ?? (await this.#producers.createQueues(message.destination));
    if (refusal) return refusal;
    for (let isRepeat = false; this.#inFlight.has(send); isRepeat = true) {
      const verdict = await this.#producers.ask(message, slot.producerId, null);
      if (verdict === 'taken') break;
      // An address that refuses sets nothing aside, so the success before was true.
      if (verdict !== 'probably-taken') return isRepeat && verdict.code === 'BROKER_FULL' ? undefined : verdict;
    }
    return undefined;
  }

  #sweep(): void {
    const now = performance.now();
    for (const { producerId } of this.#free.splice(0, this.#free.length >> 1)) this.#producers.close(producerId);
    for (const [name, until] of this.#cautions) {
      if (until > now || this.#passedOver.has(name)) continue;
      this.#cautions.delete(name);
      this.#refusing.delete(name);
    }
  }
}
