// What a purge or a replay should have taken and did not, so that one which fell short never passes for whole.
import type { DestinationStats } from '@steadywire/client';
import { SteadywireError } from '@steadywire/errors';
import type { CliSession } from '../common/session.ts';
import { describeSubscription } from '../stat/columns.ts';
import { depthOf, figuresOf, type QueueSnapshot } from './backlog.ts';
import type { ReceiveFlags } from './flags.ts';
import { type Choice, isOnArtemis } from './origin.ts';

const MAX_HOLDERS_NAMED = 5;
const FIRST_PAGE = "ActiveMQ tests a selector only on a queue's first maxPageSize messages";

/** A pass over some queues, whose consumers have closed. */
export interface Pass {
  readonly backlog: QueueSnapshot;
  readonly choice: Choice;
  /** Messages that were taken, that were refused with a reason, and that were of other origins. */
  readonly done: number;
  readonly left: number;
  readonly passedOver: number;
}

function holdersOf(rows: readonly DestinationStats[] = []): string {
  const holders = rows.flatMap(({ subscriptions = [] }) => subscriptions).filter(({ inFlight }) => inFlight !== 0);
  return holders.slice(0, MAX_HOLDERS_NAMED).map(describeSubscription).join('; ');
}

/** Counts the wanted messages that are still there. It is whole unless the browse was cut among the old messages. */
async function browseRest({ client, stopping: signal }: CliSession, { backlog, choice }: Pass) {
  const rest = { count: 0, isWhole: true };
  for (const queue of backlog.queues) {
    let isPastOld = false;
    try {
      const browser = client.browse(queue, { selector: choice.selector, signal });
      for await (const message of browser) {
        isPastOld = !backlog.includes(message);
        if (!isPastOld && choice.isWanted(message)) rest.count++;
      }
      rest.isWhole &&= isPastOld || !browser.mayBeIncomplete;
    } catch (error) {
      // The client tests a browse's selector itself, and does not know XPATH.
      if (!(error instanceof SteadywireError && /^(BROWSE_INCOMPLETE|INVALID_SELECTOR)$/.test(error.code))) throw error;
      rest.isWhole &&= isPastOld;
    }
  }
  return rest;
}

function causeOf({ choice, passedOver }: Pass, rows: readonly DestinationStats[] | undefined): string {
  const holders = holdersOf(rows);
  if (holders) return `other consumers hold them: ${holders}`;
  if (choice.selector !== undefined) return FIRST_PAGE;
  if (passedOver > 0)
    return `${passedOver} of other origins filled the --prefetch, or the queue's memory on the broker`;
  if (rows?.some(({ scheduled }) => scheduled)) return 'the broker keeps scheduled messages until they are due';
  return 'the broker did not hand them over; another consumer may hold them';
}

/** Says what is left, and why. Undefined if nothing is. */
export async function describeRemainder(
  session: CliSession,
  pass: Pass,
  flags: ReceiveFlags,
): Promise<string | undefined> {
  const { backlog, choice, done, left, passedOver } = pass;
  const kept = left + passedOver;
  const unseen = backlog.depth === undefined ? undefined : backlog.depth - done - kept;
  if (unseen !== undefined && unseen <= 0) return undefined;
  const rows = await figuresOf(session, backlog.queues.join(), flags, true);
  const depth = depthOf(rows);
  if (choice.selector === undefined && depth !== undefined && unseen !== undefined) {
    const rest = Math.min(depth - kept, unseen);
    return rest > 0 ? `${rest} more left, as ${causeOf(pass, rows)}` : undefined;
  }
  const inDoubt = (why: string): string | undefined =>
    flags.allowPartial ? undefined : `More may be left, as ${why}. --allow-partial accepts that`;
  // Artemis searches past its first page, but shows no browser what consumers hold.
  if (choice.selector !== undefined && isOnArtemis(session)) {
    const holders = holdersOf(rows);
    return holders ? inDoubt(`other consumers hold messages: ${holders}`) : undefined;
  }
  const { count, isWhole } = await browseRest(session, pass);
  if (count > left) return `At least ${count - left} more left, as ${causeOf(pass, rows)}`;
  if (isWhole) return undefined;
  return inDoubt(choice.selector === undefined ? 'the broker gives no depth to check' : FIRST_PAGE);
}
