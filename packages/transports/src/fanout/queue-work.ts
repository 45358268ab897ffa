import type { Command, ConsumerId, ConsumerInfo, MessageAck, MessageDispatch, MessagePull } from '@steadywire/openwire';

/** Long enough for a broker to follow an acknowledgement or a pull with its next message. */
const QUIET_TIME = 1000;
/** How long a poller, whose consumer closes between polls, has to come back for more. */
const POLL_PATIENCE = 30_000;

interface Progress {
  readonly queue: string;
  readonly pulls: boolean;
  unacknowledged: number;
  /** A broker sends nothing to a consumer that pulls and has not asked, whatever it holds. */
  isAsking: boolean;
}

/** Watches the consumers of queues, to tell when their broker has nothing more for them. */
export class QueueWork {
  /** By the number in their consumer id. */
  readonly #consumers = new Map<number | bigint, Progress>();
  #lastActivity = Number.NEGATIVE_INFINITY;
  #unfinishedPoll: { readonly queue: string; readonly until: number } | undefined;

  get isDone(): boolean {
    const isStarved = ({ unacknowledged, isAsking }: Progress): boolean => unacknowledged <= 0 && isAsking;
    const now = performance.now();
    if (now - this.#lastActivity < QUIET_TIME || now < (this.#unfinishedPoll?.until ?? 0)) return false;
    return [...this.#consumers.values()].every(isStarved);
  }

  /** Takes each command to or from the broker that has the consumers. */
  note(command: Command): void {
    if (command.kind === 'ConsumerInfo' && command.destination.kind === 'queue') {
      this.#add(command);
    } else if (command.kind === 'RemoveInfo' && command.objectId.kind === 'ConsumerId') {
      this.#remove(command.objectId);
    } else if (command.kind === 'MessageDispatch' || command.kind === 'MessageAck' || command.kind === 'MessagePull') {
      const progress = this.#consumers.get(command.consumerId.value);
      if (progress && advance(progress, command)) this.#lastActivity = performance.now();
    }
  }

  /** The deliveries so far are void. */
  reset(): void {
    this.#unfinishedPoll = undefined;
    for (const progress of this.#consumers.values()) Object.assign(progress, { unacknowledged: 0, isAsking: true });
  }

  #add({ consumerId, destination: { name: queue }, prefetchSize }: ConsumerInfo): void {
    if (this.#unfinishedPoll?.queue === queue) {
      this.#unfinishedPoll = undefined;
      this.#lastActivity = performance.now();
    }
    this.#consumers.set(consumerId.value, { queue, pulls: prefetchSize === 0, unacknowledged: 0, isAsking: true });
  }

  #remove({ value }: ConsumerId): void {
    const progress = this.#consumers.get(value);
    if (progress?.isAsking === false)
      this.#unfinishedPoll = { queue: progress.queue, until: performance.now() + POLL_PATIENCE };
    this.#consumers.delete(value);
  }
}

/** False if the command changes nothing, as with a repeated pull or an empty answer to one. */
function advance(progress: Progress, command: MessageAck | MessageDispatch | MessagePull): boolean {
  if (command.kind === 'MessageAck') {
    progress.unacknowledged -= command.messageCount;
  } else if (command.kind === 'MessagePull' && !progress.isAsking) {
    progress.isAsking = true;
  } else if (command.kind === 'MessageDispatch' && command.message) {
    progress.unacknowledged++;
    progress.isAsking = !progress.pulls;
  } else {
    return false;
  }
  return true;
}
