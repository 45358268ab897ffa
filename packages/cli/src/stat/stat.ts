import { type DestinationStats, stats } from '@steadywire/client';
import { printable } from '@steadywire/errors';
import { readAccess } from '../common/access.ts';
import { checkDestination } from '../common/destination.ts';
import { Exit, Failure } from '../common/failure.ts';
import { readJolokia } from '../common/jolokia.ts';
import { Output } from '../common/output.ts';
import { CliSession } from '../common/session.ts';
import { Interruption, onSignals } from '../common/signals.ts';
import { counted } from '../common/style.ts';
import { outputWidth, table } from '../common/table.ts';
import { deepestFirst, describeSubscription, FIGURE_COLUMNS, HOW_TO_GET_DEPTHS, nameColumns } from './columns.ts';
import type { StatFlags } from './flags.ts';
import { type StatsReader, watch } from './watch.ts';

const note = (text: string): void => console.error(`mq-stat: ${printable(text)}`);

/** Runs mq-stat. */
export async function stat(pattern: string | undefined, flags: StatFlags): Promise<void> {
  if (pattern !== undefined) checkDestination(pattern);
  const { consumers, timeout } = flags;
  const jolokia = readJolokia(flags);
  if (jolokia) {
    // Jolokia answers even when the broker takes no more connections, so none is made.
    const stop = new AbortController();
    onSignals(
      (cause) => stop.abort(cause),
      ({ exitCode }) => process.exit(exitCode),
    );
    const read = () => stats(undefined, pattern, { jolokia, consumers, timeout, signal: stop.signal });
    return report({ stopping: stop.signal, read, trouble: () => undefined }, flags);
  }

  const connectTimeout = flags.connectTimeout ?? (flags.watch ? undefined : timeout);
  // The string's client id is an application's, and this command must not take its place.
  const clientId = `mq-stat-${crypto.randomUUID()}`;
  const settings = { name: 'mq-stat', verb: 'read', isLive: false, count: () => 0 };
  await using session = new CliSession(readAccess(flags), { connectTimeout, clientId }, settings);
  const { client, stopping } = session;
  let leftOut: string | undefined;
  client.on('warning', ({ code, message }) => {
    if (code === 'STATS_INCOMPLETE') leftOut = message;
  });
  await session.connect();
  const read = (): Promise<DestinationStats[]> => {
    leftOut = undefined;
    return client.stats(pattern, { consumers, timeout, signal: stopping });
  };
  const trouble = (): string | undefined => {
    const { state, retry } = client.status;
    return state === 'interrupted' ? `Reconnecting${retry ? `: ${retry.cause.message}` : ''}` : leftOut;
  };
  await report({ stopping, read, trouble }, flags);
  if (leftOut && !flags.watch) throw new Failure(Exit.failed, 'A broker is missing from the figures');
}

async function report(reader: StatsReader, flags: StatFlags): Promise<void> {
  const output = new Output({ erase() {} });
  try {
    await (flags.watch ? watch(reader, output, flags) : list(await reader.read(), output, flags));
  } catch (error) {
    const cause = reader.stopping.aborted ? reader.stopping.reason : error;
    if (!(flags.watch && cause instanceof Interruption)) throw cause;
  }
}

function asTable(rows: readonly DestinationStats[]): string[] {
  const [heading = '', ...lines] = table([...nameColumns(rows), ...FIGURE_COLUMNS], rows, outputWidth());
  const consumersOf = (index: number): string[] =>
    (rows[index]?.subscriptions ?? []).map((each) => `  ${printable(describeSubscription(each))}`);
  return [heading, ...lines.flatMap((line, index) => [line, ...consumersOf(index)])];
}

async function list(rows: DestinationStats[], output: Output, { json, maxDepth }: StatFlags): Promise<void> {
  if (rows.length === 0) return note('No destination matches');
  rows.sort(deepestFirst);
  const lines = json ? rows.map((row) => printable(JSON.stringify(row))) : asTable(rows);
  await output.write([`${lines.join('\n')}\n`]);
  const isUnknown = rows.some(({ depth }) => depth === null);
  if (isUnknown) note(HOW_TO_GET_DEPTHS);
  if (maxDepth === undefined) return;
  const deep = rows.filter(({ depth }) => (depth ?? 0) > maxDepth);
  if (deep[0]) {
    const deepest = `${deep[0].destination} holds ${deep[0].depth}`;
    throw new Failure(Exit.tooDeep, `${counted(deep.length, 'destination')} above --max-depth ${maxDepth}; ${deepest}`);
  }
  if (isUnknown) throw new Failure(Exit.failed, '--max-depth cannot be checked');
}
