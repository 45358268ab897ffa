import { setTimeout as delay } from 'node:timers/promises';
import type { SteadywireError } from '@steadywire/errors';
import type { Message, ProducerId } from '@steadywire/openwire';
import type { Identity } from '../identity.ts';
import type { OnResponse } from '../transport.ts';
import { verifyRefusal } from './artemis-closing.ts';
import type { ArtemisFence } from './artemis-fence.ts';
import { flush, tryFlush } from './artemis-flush.ts';
import type { ArtemisProducers, ProducerSession } from './artemis-producers.ts';
import type { TransactionParts } from './artemis-transaction.ts';
import type { BrokerConnection } from './broker-connection.ts';

const SWEEP_INTERVAL = 5000;
/** How often a ping looks for sends that the broker has passed over. */
const CHECK_INTERVAL = 5;
/** How long such a send has to be confirmed before the broker is asked about it. */
const GRACE = 100;
/** How long an address that was full gets one send at a time. */
const CAUTION = 60_000;

/** For each client, until when each address is treated with caution. It outlasts a connection, as a full address does. */
const cautions = new WeakMap<Identity, Map<string, number>>();

/** Each send in flight has a producer to itself, which the broker's console lists. */
interface Slot {
  readonly session: ProducerSession;
  readonly producerId: ProducerId;
  send: InFlight | undefined;
}

interface InFlight {
  readonly slot: Slot;
  readonly message: Message;
  readonly commandId: number;
  readonly onResponse: OnResponse;
  /** It counts only once the send is passed over, since Artemis may give one the id of a command that was taken. */
  refusal: SteadywireError | undefined;
  /** Whether the broker has responded to a later ping, and so has set this aside or refused it. */
  isPassedOver: boolean;
  /** Whether its ProducerAck has come. A persistent send also waits for the fence. */
  isTaken: boolean;
  /** Ends the wait for a verdict, which never comes if the session is closed. */
  stopAsking?: (refusal: undefined) => void;
}

/**
 * Writes the sends outside transactions. Their session never sees a transaction: Artemis would store a send that it
 * had set aside in whichever one the session saw last.
 */
export class ArtemisSends {
  readonly #parts: TransactionParts;
  readonly #connection: BrokerConnection;
  readonly #producers: ArtemisProducers;
  readonly #fence: ArtemisFence;
  readonly #cautions: Map<string, number>;
  readonly #inFlight = new Set<InFlight>();
  readonly #free: Slot[] = [];
  /** By destination, in order. */
  readonly #passedOver = new Map<string, InFlight[]>();
  /** The destinations whose last verdict was a refusal. */
  readonly #refusing = new Set<string>();
  #session: ProducerSession | undefined;
  #checking: NodeJS.Timeout | undefined;

  constructor(parts: TransactionParts) {
    const { connection, producers, fence } = parts;
    this.#parts = parts;
    this.#fence = fence;
    this.#connection = connection;
    this.#producers = producers;
    this.#cautions = cautions.get(connection.identity) ?? new Map();
    cautions.set(connection.identity, this.#cautions);
    connection.unaskedRefusalListeners.add((commandId, refusal) => {
      for (const send of this.#inFlight) if (send.commandId === commandId) send.refusal = refusal;
    });
    const sweeper = setInterval(() => this.#sweep(), SWEEP_INTERVAL).unref();
    connection.once('closed', () => {
      clearInterval(sweeper);
      clearTimeout(this.#checking);
    });
  }

  /** Whether a send to the address has lately waited or been refused, so that a batch would probably fail. */
  wasFull(name: string): boolean {
    return this.#cautions.has(name);
  }

  /** Returns the error of a message that cannot be encoded. */
  write(message: Message, onResponse: OnResponse): SteadywireError | undefined {
    const slot = this.#free.pop() ?? this.#openSlot();
    const unwritable = this.#producers.write(message, slot.producerId, null);
    if (unwritable) {
      this.#free.push(slot);
      return unwritable;
    }
    const { commandId } = message;
    const send: InFlight = {
      slot,
      message,
      commandId,
      onResponse,
      refusal: undefined,
      isPassedOver: false,
      isTaken: false,
    };
    slot.send = send;
    this.#inFlight.add(send);
    if (message.persistent) this.#fence.whenStored((loss) => loss || this.#onFence(send));
    else this.#checking ??= setTimeout(this.#check, CHECK_INTERVAL);
    return undefined;
  }

  /** Artemis confirms in order, so a send that is not taken at the response to a later request was passed over. */
  #onFence(send: InFlight): void {
    if (send.isTaken) send.onResponse(undefined);
    else this.#onPassedOver(send);
  }

  #openSlot(): Slot {
    this.#session ??= this.#producers.openSession();
    const session = this.#session;
    const onAck = (): void => slot.send && this.#settle(slot.send, undefined);
    const slot: Slot = { session, producerId: this.#producers.open(session, onAck), send: undefined };
    return slot;
  }

  #settle(send: InFlight, error: SteadywireError | undefined): void {
    if (this.#connection.signal.aborted || !this.#inFlight.delete(send)) return;
    const { slot } = send;
    slot.send = undefined;
    send.stopAsking?.(undefined);
    // A ProducerAck may still come for a send that was passed over, and must not be taken for that of another.
    if (send.isPassedOver || slot.session !== this.#session) this.#producers.close(slot.producerId);
    else this.#free.push(slot);
    if (slot.session !== this.#session && ![...this.#inFlight].some((other) => other.slot.session === slot.session))
      this.#producers.closeSession(slot.session);
    if (error) this.#refusing.add(send.message.destination.name);
    else if (this.#refusing.size > 0) this.#refusing.delete(send.message.destination.name);
    if (error || !send.message.persistent) send.onResponse(error);
    else if (send.isPassedOver) void this.#confirmWhenStored(send);
    else send.isTaken = true;
  }

  /**
   * Another thread stores a send that was set aside, so the fence does not cover it. Its ProducerAck is early if the
   * address pages, as after a full disk. An address that is still too full to be flushed is not one that pages.
   */
  async #confirmWhenStored({ message, onResponse }: InFlight): Promise<void> {
    await tryFlush(this.#parts, [message.destination]);
    if (!this.#connection.signal.aborted) onResponse(undefined);
  }

  /** Finds the non-persistent sends that were passed over, since they have no fence. */
  readonly #check = (): void => {
    const earlier = [...this.#inFlight].filter(({ isPassedOver, message }) => !isPassedOver && !message.persistent);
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
      if (this.#inFlight.has(send) && !send.refusal && !this.#refusing.has(name))
        await delay(GRACE, undefined, { signal }).catch(() => {});
      if (!this.#inFlight.has(send)) continue;
      const refusal = await new Promise<SteadywireError | undefined>((resolve) => {
        send.stopAsking = resolve;
        void this.#ask(send)
          .then((error) => error && verifyRefusal(this.#connection, error))
          .then(resolve);
      });
      if (this.#inFlight.has(send)) this.#retire(send.slot.session);
      this.#settle(send, refusal);
    }
    this.#passedOver.delete(name);
  }

  /**
   * Has a session closed with its last send, which discards the copies that Artemis has set aside. It keeps those that
   * it refuses at an address that an operator has blocked, and would store them later.
   */
  #retire(session: ProducerSession): void {
    if (session !== this.#session) return;
    this.#session = undefined;
    for (const { producerId } of this.#free.splice(0)) this.#producers.close(producerId);
  }

  /**
   * Writes a send again, for a verdict. If the first copy was only set aside, the broker drops this one by its id. It
   * also keeps the id of one that failed in routing, as at a missing address, so that one must not be written again.
   */
  async #ask(send: InFlight): Promise<SteadywireError | undefined> {
    const { message, slot } = send;
    const refusal = send.refusal ?? slot.session.refusal ?? (await this.#producers.createQueues(message.destination));
    if (refusal) return refusal;
    for (let isRepeat = false; this.#inFlight.has(send); isRepeat = true) {
      const verdict = await this.#producers.ask(message, slot.producerId, null);
      if (verdict === 'taken') break;
      // An address that refuses sets nothing aside, so the success before was true.
      if (verdict !== 'probably-taken') return isRepeat && verdict.code === 'BROKER_FULL' ? undefined : verdict;
    }
    if (!this.#inFlight.has(send)) return undefined;
    // The success may be that of a duplicate, whose first copy has just had room, and is not yet stored or has failed.
    const obstacle = await flush(this.#parts, message.destination);
    return obstacle?.code === 'INVALID_DESTINATION' ? obstacle : undefined;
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
