import { fstatSync } from 'node:fs';
import { messageOf } from '@steadywire/errors';
import { clientOptions, type UriNode } from '@steadywire/uri';
import { readAccess } from '../common/access.ts';
import { checkDestination } from '../common/destination.ts';
import { Exit, exitCodeOf, Failure, misuse } from '../common/failure.ts';
import { CliSession } from '../common/session.ts';
import { Interruption } from '../common/signals.ts';
import { counted } from '../common/style.ts';
import { chooseView } from '../records/views.ts';
import { browserSource } from './browse.ts';
import type { ReceiveFlags } from './flags.ts';
import { type Counts, movingSink, printingSink, type Sink } from './sinks.ts';
import { ConsumerSource, type MessageSource } from './source.ts';

const BATCH_SIZE = 250;
const USUAL_PREFETCH = 1000;
/** With `--timeout`, the wait for a broker ends too, but no sooner than this. */
const MIN_CONNECT_TIMEOUT = 5000;
/** Nothing that goes wrong here is the message's fault, so none is ever dead-lettered. */
const REDELIVERY = { maximumRedeliveries: -1, initialRedeliveryDelay: 0, redeliveryDelay: 0 };

/** Runs mq-recv. */
export async function receive(destinations: string[], flags: ReceiveFlags): Promise<void> {
  checkUsage(destinations, flags);
  const { count = Number.POSITIVE_INFINITY, moveTo, timeout } = flags;
  const isMove = moveTo !== undefined || flags.replay === true;
  const verb = isMove ? 'moved' : flags.browse ? 'browsed' : 'received';
  const counts: Counts = { done: 0, left: 0 };
  const access = readAccess(flags);
  const connectTimeout = flags.connectTimeout ?? (timeout && Math.max(timeout, MIN_CONNECT_TIMEOUT));
  await using session = new CliSession(
    access,
    { ...flags, connectTimeout, clientId: clientIdFor(access.tree, flags) },
    // What reads a pipe may be writing to the same terminal.
    { name: 'mq-recv', verb, isLive: isMove || !(flags.raw || fstatSync(1).isFIFO()), count: () => counts.done },
  );
  const sink: Sink = isMove
    ? movingSink(session, counts, {
        destinationOf: (message) => moveTo ?? message.originalDestination,
        isCounted: flags.count !== undefined,
      })
    : printingSink(session, counts, chooseView(flags));
  const total = (): string => `${counted(counts.done, 'message')} ${verb}`;

  try {
    await session.connect();
    if (flags.unsubscribe)
      return await session.client.unsubscribe(flags.durable as string, { signal: session.stopping });
    const source = await openSource(session, destinations, flags);
    for (let wanted = count; wanted > 0; wanted = count - counts.done - counts.left) {
      const batch = await source.take(Math.min(wanted, BATCH_SIZE));
      if (batch.length > 0) await sink(batch);
      else if (flags.count === undefined || flags.browse) break;
      else throw new Failure(Exit.timedOut, `Timed out after ${timeout} ms, short of ${counted(count, 'message')}`);
    }
  } catch (error) {
    const cause = session.explain(error);
    // A signal is the usual way to end a run that has no end of its own.
    const isUsualEnd =
      cause instanceof Interruption && flags.count === undefined && timeout === undefined && !flags.browse;
    const status = exitCodeOf(cause);
    if (!isUsualEnd) throw new Failure(status, messageOf(cause), status === Exit.brokenPipe ? undefined : total());
  }
  if (counts.left > 0) throw new Failure(Exit.failed, `${counted(counts.left, 'message')} left on the broker`, total());
  if (isMove) session.progress.note(total());
  else session.summarize(total());
}

function checkUsage(destinations: string[], { moveTo, durable, unsubscribe, count }: ReceiveFlags): void {
  const sources = destinations.map(checkDestination);
  if (moveTo !== undefined && sources.includes(checkDestination(moveTo)) && count === undefined) {
    throw misuse('Moving messages to where they come from would never end; give a --count');
  }
  if (unsubscribe && durable === undefined) throw misuse('--unsubscribe needs the name in --durable');
  if (durable !== undefined && destinations.length > 1) {
    throw misuse('A durable subscription has one destination; list several topics in it, as in topic://a,b');
  }
}

/** A durable subscription belongs to a client id, which must therefore be the same in each run. */
function clientIdFor(tree: UriNode, { clientId, durable }: ReceiveFlags): string | undefined {
  return clientId ?? clientOptions(tree)['jms.clientID'] ?? (durable && `mq-recv-${durable}`);
}

async function openSource(session: CliSession, destinations: string[], flags: ReceiveFlags): Promise<MessageSource> {
  const { selector, durable, timeout, count = USUAL_PREFETCH } = flags;
  if (flags.browse) return browserSource(session, destinations, flags);
  // Other consumers cannot have what this one has prefetched.
  const prefetch = flags.prefetch ?? (count < USUAL_PREFETCH ? count : undefined);
  const source = new ConsumerSource(session, timeout);
  for (const destination of destinations) {
    await source.subscribe(destination, { selector, durable, prefetch, redelivery: REDELIVERY });
  }
  if (flags.verbose) session.progress.note(`Receiving from ${destinations.join(', ')}`);
  return source;
}
