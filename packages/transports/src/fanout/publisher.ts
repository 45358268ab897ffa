import { SteadywireError } from '@steadywire/errors';
import type { Message } from '@steadywire/openwire';
import type { DestinationQueue } from '../sending/destination-queue.ts';
import type { PendingSend } from '../sending/pending-send.ts';
import type { SendQueue } from '../sending/send-queue.ts';
import type { Member } from './member.ts';
import type { Membership } from './membership.ts';
import { Quorum } from './quorum.ts';
import { routeOf } from './routing.ts';

export interface PublisherHost {
  readonly members: Membership;
  readonly minAckCount: number;
  readonly fanOutQueues: boolean;
  /** Whether sends may be taken at all. */
  isOpen(): boolean;
  /** The member for a message that is not fanned out. */
  memberFor(message: Message): Member | undefined;
  /** Called before each fanned-out send. */
  onFanOut(): void;
  onResponse(message: Message, error: SteadywireError | undefined): void;
}

const TOO_FEW = new SteadywireError('CONNECTION_LOST', 'too few brokers of the fanout are connected');

/** Takes sends from a queue, copies them into the members' backlogs, and settles them by their copies' outcomes. */
export class Publisher {
  readonly #queue: SendQueue;
  readonly #host: PublisherHost;
  /** Where each send in flight is. */
  readonly #taken = new WeakMap<PendingSend, Quorum | { readonly member: Member; readonly copy: PendingSend }>();
  #isDrainScheduled = false;
  #isStopped = false;

  constructor(queue: SendQueue, host: PublisherHost) {
    this.#queue = queue;
    this.#host = host;
    queue.attach(() => {
      if (!this.#isDrainScheduled) process.nextTick(() => this.drain());
      this.#isDrainScheduled = true;
    });
  }

  /** Takes what can be served now. */
  drain(): void {
    this.#isDrainScheduled = false;
    // After the end, the queue may belong to another transport.
    if (this.#isStopped) return;
    for (const destination of this.#queue.ready) {
      this.#queue.ready.delete(destination);
      destination.outage = undefined;
      while (destination.next && this.#take(destination, destination.next));
    }
  }

  /** Call after any change of the members. */
  review(): void {
    for (const destination of this.#queue.destinations) {
      const sends = [...destination.inFlight()].map((send) => this.#taken.get(send));
      const [first] = sends;
      if (first && !(first instanceof Quorum) && !first.member.isUsable) {
        this.#queue.rewind(destination.key, TOO_FEW);
        for (const each of sends) if (each && 'copy' in each) each.member.backlog.discard(each.copy, TOO_FEW);
      }
      for (const each of sends) if (each instanceof Quorum) each.update(this.#host.members.all);
      // Now, and not at the next drain: a listener to `resumed` may make a send that will not wait.
      destination.outage = undefined;
      this.#queue.wake(destination.key);
    }
  }

  stop(cause: SteadywireError): void {
    this.#isStopped = true;
    this.#queue.detach(cause);
  }

  /** False if the send has to wait. It then stays in the queue, so that if its time runs out, it is known as not sent. */
  #take(destination: DestinationQueue, send: PendingSend): boolean {
    const { members, minAckCount, fanOutQueues } = this.#host;
    const { message } = send;
    const route = routeOf(message, fanOutQueues);
    if (route instanceof SteadywireError) {
      send.fail('not-sent', route);
      this.#host.onResponse(message, route);
      return true;
    }
    if (route === 'all') {
      this.#host.onFanOut();
      if (!this.#host.isOpen() || members.upCount < minAckCount) return this.#stall(destination, send);
      const quorum = new Quorum(send, minAckCount, (error) => this.#host.onResponse(message, error));
      destination.advance();
      this.#taken.set(send, quorum);
      quorum.update(members.all);
      return true;
    }
    const member = this.#host.memberFor(message);
    if (!this.#host.isOpen() || !member?.isUp) return this.#stall(destination, send);
    // A destination uses one member at a time. ActiveMQ would drop a resend that a later message had overtaken.
    const earlier = this.#taken.get(destination.first as PendingSend);
    if (destination.first !== send && earlier && 'member' in earlier && earlier.member !== member) return false;
    destination.advance();
    const copy = member.backlog.add(send, false, (error) => {
      if (error) send.fail(error.outcome, error.cause);
      else send.confirm();
      this.#host.onResponse(message, error?.cause);
    });
    this.#taken.set(send, { member, copy });
    return true;
  }

  #stall(destination: DestinationQueue, send: PendingSend): boolean {
    destination.outage = TOO_FEW;
    for (let each: PendingSend | undefined = send; each; ) {
      const current: PendingSend = each;
      each = current.next;
      if (!current.mayWait) current.giveUp(TOO_FEW);
    }
    return false;
  }
}
