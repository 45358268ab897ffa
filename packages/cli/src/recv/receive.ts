import { fstatSync } from 'node:fs';
import { messageOf } from '@steadywire/errors';
import { clientOptions, type UriNode } from '@steadywire/uri';
import { readAccess } from '../common/access.ts';
import { checkDestination } from '../common/destination.ts';
import { Exit, exitCodeOf, Failure, misuse } from '../common/failure.ts';
import { Output } from '../common/output.ts';
import { CliSession } from '../common/session.ts';
import { Interruption } from '../common/signals.ts';
import { counted } from '../common/style.ts';
import { chooseView } from '../records/views.ts';
import { BrowserSource } from './browse.ts';
import type { ReceiveFlags } from './flags.ts';
import { replayRoute } from './origin.ts';
import { Counts, keptHeaders, movingSink, printingSink, purgingSink, type Sink } from './sinks.ts';
import { type MessageSource, openConsumers } from './source.ts';
import { DeadLetterSummary } from './summary.ts';
import { openBacklog } from './sweep.ts';
import { connectTarget, openTarget, transferringSink } from './transfer.ts';

const BATCH_SIZE = 250;
/** With `--timeout`, the wait for a broker ends too, but no sooner than this. */
const MIN_CONNECT_TIMEOUT = 5000;

/** Runs mq-recv. */
export async function receive(destinations: string[], flags: ReceiveFlags): Promise<void> {
  checkUsage(destinations, flags);
  const { count = Number.POSITIVE_INFINITY, moveTo, timeout } = flags;
  const isMove = moveTo !== undefined || flags.replay === true;
  const verb = flags.purge ? 'removed' : isMove ? 'moved' : flags.browse ? 'browsed' : 'received';
  const counts = new Counts();
  const access = readAccess(flags);
  const connectTimeout = flags.connectTimeout ?? (timeout && Math.max(timeout, MIN_CONNECT_TIMEOUT));
  await using session = new CliSession(
    access,
    { ...flags, connectTimeout, clientId: clientIdFor(access.tree, flags) },
    // What reads a pipe may be writing to the same terminal.
    { name: 'mq-recv', verb, isLive: isMove || !(flags.raw || fstatSync(1).isFIFO()), count: () => counts.done },
  );
  await using target = flags.toUrl === undefined ? undefined : openTarget(flags, connectTimeout);
  const summary = flags.summary ? new DeadLetterSummary() : undefined;
  const sink = chooseSink({ session, target, summary }, counts, flags);
  const total = (): string => `${counted(counts.done, 'message')} ${verb}`;

  try {
    await session.connect();
    if (flags.unsubscribe)
      return await session.client.unsubscribe(flags.durable as string, { signal: session.stopping });
    if (target) await connectTarget(session, target, destinations, flags);
    const source = await openSource(session, destinations, counts, flags);
    for (let wanted = count; wanted > 0; wanted = count - counts.done - counts.left) {
      const batch = await source.take(Math.min(wanted, BATCH_SIZE));
      if (batch.length > 0) await sink(batch);
      else if (flags.count === undefined || flags.browse) break;
      else throw new Failure(Exit.timedOut, `Timed out after ${timeout} ms, short of ${counted(count, 'message')}`);
    }
    if (summary)
      await new Output(session.progress).write(summary.lines(flags.json === true).map((line) => `${line}\n`));
    await source.finish?.();
  } catch (error) {
    const cause = session.explain(error);
    // A signal is the usual way to end a run that has no end of its own.
    const isUsualEnd =
      cause instanceof Interruption &&
      flags.count === undefined &&
      timeout === undefined &&
      !(flags.browse || flags.purge || flags.replay);
    const status = exitCodeOf(cause);
    if (!isUsualEnd) throw new Failure(status, messageOf(cause), status === Exit.brokenPipe ? undefined : total());
  }
  if (counts.left > 0) throw new Failure(Exit.failed, `${counted(counts.left, 'message')} left on the broker`, total());
  if (isMove || flags.purge) session.progress.note(total());
  else session.summarize(total());
}

function checkUsage(destinations: string[], flags: ReceiveFlags): void {
  const { moveTo, durable, unsubscribe, count } = flags;
  const sources = destinations.map(checkDestination);
  if (moveTo !== undefined && sources.includes(checkDestination(moveTo)) && count === undefined && !flags.toUrl) {
    throw misuse('Moving messages to where they come from would never end; give a --count');
  }
  if (flags.toUrl !== undefined && (moveTo === undefined || flags.toUrl === ''))
    throw misuse('--to-url needs a connection string, and --move-to');
  if ((flags.toUser ?? flags.toPasswordFile ?? flags.toCa) !== undefined && !flags.toUrl)
    throw misuse('--to-user, --to-password-file and --to-ca need --to-url');
  if ((flags.origin !== undefined || flags.includeTopics) && !flags.replay)
    throw misuse('--origin and --include-topics need --replay');
  if (flags.origin !== undefined) checkDestination(flags.origin);
  if (flags.purge && sources.some((source) => source.includes('topic://')))
    throw misuse('Only a queue can be purged; --unsubscribe empties a durable subscription');
  if (unsubscribe && durable === undefined) throw misuse('--unsubscribe needs the name in --durable');
  if (durable !== undefined && destinations.length > 1) {
    throw misuse('A durable subscription has one destination; list several topics in it, as in topic://a,b');
  }
}

/** A durable subscription belongs to a client id, which must therefore be the same in each run. */
function clientIdFor(tree: UriNode, { clientId, durable }: ReceiveFlags): string | undefined {
  return clientId ?? clientOptions(tree)['jms.clientID'] ?? (durable && `mq-recv-${durable}`);
}

async function openSource(
  session: CliSession,
  destinations: string[],
  counts: Counts,
  flags: ReceiveFlags,
): Promise<MessageSource> {
  if (flags.browse) return new BrowserSource(session, destinations, flags);
  return flags.purge || flags.replay
    ? openBacklog(session, destinations, counts, flags)
    : openConsumers(session, destinations, flags);
}

interface Outlets {
  readonly session: CliSession;
  readonly target: CliSession | undefined;
  readonly summary: DeadLetterSummary | undefined;
}

function chooseSink({ session, target, summary }: Outlets, counts: Counts, flags: ReceiveFlags): Sink {
  const { moveTo: destination } = flags;
  const isCounted = flags.count !== undefined;
  if (flags.purge) return purgingSink(counts);
  if (flags.replay) return movingSink(session, counts, { route: replayRoute(session, flags), isCounted });
  if (destination !== undefined) {
    if (target) return transferringSink(session, target, counts, destination);
    return movingSink(session, counts, {
      route: (message) => ({ destination, options: keptHeaders(message) }),
      isCounted,
    });
  }
  if (!summary) return printingSink(session, counts, chooseView(flags));
  return async (batch) => {
    for (const message of batch) summary.add(message);
    counts.done += batch.length;
  };
}
