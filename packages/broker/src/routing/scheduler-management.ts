import type { Destination, Message } from '@steadywire/openwire';
import { propertiesOf } from '@steadywire/selector';
import type { BrokerIdentity } from '../identity.ts';
import type { MessageManager } from '../messages/message-manager.ts';
import type { MessageReference } from '../messages/reference.ts';
import { type Done, refuse } from '../refusal.ts';
import type { User } from '../security.ts';
import type { Destinations } from './destinations.ts';
import { membersOf } from './patterns.ts';
import { integerProperty, withProperties } from './properties.ts';
import { countPublished, type Router, redirected } from './router.ts';
import { JOB_ID, type JobScheduler, jobIdOf } from './scheduler.ts';

/** ActiveMQ goes by the start of the name alone, in any letter case and for any kind of destination. */
const MANAGEMENT_DESTINATION = /^ActiveMQ\.Scheduler\.Management/i;

export interface ManagementParts {
  readonly scheduler: JobScheduler;
  readonly messages: MessageManager;
  readonly destinations: Destinations;
  readonly router: Router;
  readonly identity: BrokerIdentity;
}

/** The jobs that are due within the request's times. ActiveMQ ignores a start without an end, and the reverse. */
function dueWithin(request: Message, jobs: readonly MessageReference[]): readonly MessageReference[] {
  const [start, end] = [integerProperty(request, 'ACTION_START_TIME'), integerProperty(request, 'ACTION_END_TIME')];
  if (start === undefined || end === undefined) return jobs;
  return jobs.filter(({ deliverAt }) => deliverAt >= start && deliverAt <= end);
}

/**
 * Lists and removes scheduled jobs, as asked by sends to ActiveMQ.Scheduler.Management. As in ActiveMQ, such a send
 * reaches no subscriber, takes no part in a transaction, and is confirmed even if it names no known action.
 */
export class SchedulerManagement {
  readonly #parts: ManagementParts;

  constructor(parts: ManagementParts) {
    this.#parts = parts;
  }

  isRequest({ destination }: Message): boolean {
    return this.#parts.scheduler.isEnabled && MANAGEMENT_DESTINATION.test(destination.name);
  }

  handle(request: Message, user: User, done: Done): void {
    this.#parts.scheduler.list((jobs) => {
      try {
        this.#apply(request, jobs, user);
      } catch (error) {
        done(error);
        return;
      }
      this.#parts.messages.afterRemovals(done);
    });
  }

  #apply(request: Message, jobs: readonly MessageReference[], user: User): void {
    const { scheduler, messages } = this.#parts;
    const properties = propertiesOf(request);
    const action = properties.get('AMQ_SCHEDULER_ACTION');
    if (action === 'BROWSE' && request.replyTo) {
      this.#browse(dueWithin(request, jobs), request.replyTo, user);
    } else if (action === 'REMOVEALL') {
      scheduler.remove(dueWithin(request, jobs));
    } else if (action === 'REMOVE') {
      const isNamed = (job: Message | undefined): boolean => !!job && jobIdOf(job) === properties.get(JOB_ID);
      scheduler.remove(jobs.filter((job) => isNamed(messages.load(job, scheduler))));
    }
  }

  #browse(jobs: readonly MessageReference[], replyTo: Destination, user: User): void {
    const { scheduler, messages, destinations, router, identity } = this.#parts;
    const members = membersOf(replyTo);
    for (const member of members) user.check('write', member);
    const targets = members.map((member) => destinations.open(member, user));
    for (const reference of jobs) {
      const job = messages.load(reference, scheduler);
      if (!job) continue;
      const reply = withProperties(redirected(job, replyTo), { [JOB_ID]: jobIdOf(job) });
      reply.messageId = identity.nextMessageId();
      reply.producerId = reply.messageId.producerId;
      reply.transactionId = null;
      reply.persistent = false;
      reply.type = 'Advisory';
      reply.brokerInTime = Date.now();
      const add = router.route(reply, targets);
      if (messages.findLimitReached(add)) refuse('BROKER_FULL', 'The list of scheduled jobs does not fit in memory');
      messages.update({ add }, () => countPublished(add));
    }
  }
}
