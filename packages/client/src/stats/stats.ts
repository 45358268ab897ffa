// Chooses where statistics come from. This folder is loaded on first use, so that other programs start no slower.
import { SteadywireError } from '@steadywire/errors';
import { isArtemis } from '@steadywire/transports';
import type { Connection } from '../connection.ts';
import { limitWait, within } from '../wait.ts';
import { readManagement } from './artemis.ts';
import { readAdvisories, readPlugin } from './classic.ts';
import type { StatsContext } from './context.ts';
import { type BrokerAccess, Exchange } from './exchange.ts';
import { tellApart, withMember } from './fanout.ts';
import { parseQuery, type Query, type Report, select } from './report.ts';
import type { DestinationStats, StatsOptions } from './types.ts';

const DEFAULT_TIMEOUT = 30_000;
const EVERYTHING = 'queue://>,topic://>';
/** A refusal is remembered for this long, since the broker may log each one. */
const REFUSAL_LIFETIME = 60_000;

const refusals = new WeakMap<Connection, { readonly linkNumber: number; readonly until: number }>();

/** Undefined if the broker has no figures for this user. */
async function readFigures(exchange: Exchange, query: Query): Promise<Report | undefined> {
  const { connection } = exchange;
  const { linkNumber } = connection;
  const { broker } = connection.transport.status;
  if (broker && isArtemis(broker)) return readManagement(exchange, query);
  const refusal = refusals.get(connection);
  if (refusal?.linkNumber === linkNumber && performance.now() < refusal.until) return undefined;
  const report = await readPlugin(exchange, query);
  if (!report) refusals.set(connection, { linkNumber, until: performance.now() + REFUSAL_LIFETIME });
  return report;
}

/** Runs `work` on one link, and from its start again if that link is lost. */
async function onOneLink<T>(
  access: BrokerAccess,
  signal: AbortSignal,
  work: (exchange: Exchange) => Promise<T>,
): Promise<T> {
  const { connection } = access;
  for (;;) {
    await within({ signal }, connection.linked);
    connection.assertOpen();
    const { linkNumber } = connection;
    using exchange = new Exchange(access, signal);
    try {
      return await work(exchange);
    } catch (error) {
      connection.assertOpen();
      if (connection.linkNumber === linkNumber && connection.state !== 'interrupted') throw error;
    }
  }
}

async function readBroker(access: BrokerAccess, query: Query, signal: AbortSignal): Promise<DestinationStats[]> {
  const read = async (exchange: Exchange): Promise<Report> =>
    (await readFigures(exchange, query)) ?? readAdvisories(exchange);
  return select(await onOneLink(access, signal, read), query);
}

/** A broker that does not answer is named in a warning, unless none does. */
async function readFanout(context: StatsContext, query: Query, signal: AbortSignal): Promise<DestinationStats[]> {
  const { transport, reporter } = context.connection;
  const names = (transport.status.members ?? []).map(({ uri }) => uri);
  const results = await Promise.allSettled(
    names.map((name) => withMember(context, name, signal, (access) => readBroker(access, query, signal))),
  );
  const answers = results.filter((result) => result.status === 'fulfilled');
  for (const [index, result] of results.entries()) {
    if (result.status === 'fulfilled') continue;
    if (answers.length === 0) throw result.reason;
    const message = `The statistics leave out ${names[index]}: ${result.reason.message}`;
    reporter.report('warning', new SteadywireError('STATS_INCOMPLETE', message, { cause: result.reason }));
  }
  return tellApart(
    names,
    results.map((result) => (result.status === 'fulfilled' ? result.value : [])),
  );
}

/** Gives `work` a signal that aborts at the limits of the options, and rejects with the limit that was reached. */
async function limited<T>(
  { timeout = DEFAULT_TIMEOUT, signal }: StatsOptions,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const limit = new AbortController();
  const cancel = limitWait({ timeout, signal }, (cause) => limit.abort(cause));
  try {
    return await work(limit.signal);
  } catch (error) {
    throw limit.signal.aborted ? limit.signal.reason : error;
  } finally {
    cancel?.();
  }
}

/** Without a context, the options must name a Jolokia agent. */
export function readStats(
  context: StatsContext | undefined,
  pattern = EVERYTHING,
  options: StatsOptions,
): Promise<DestinationStats[]> {
  const query = parseQuery(pattern, options.consumers ?? false);
  return limited(options, async (signal) => {
    if (options.jolokia !== undefined || !context) {
      const { readJolokia } = await import('./jolokia.ts');
      return select(await readJolokia(options.jolokia ?? '', query, signal), query);
    }
    await within({ signal }, context.connection.linked);
    return context.connection.transport.status.members
      ? readFanout(context, query, signal)
      : readBroker(context, query, signal);
  });
}

/** The figures of some queues on the broker in use, or undefined if they cannot be had. Advisories are not tried. */
export async function readDepths(
  context: StatsContext,
  pattern: string,
  options: StatsOptions,
): Promise<DestinationStats[] | undefined> {
  if (options.jolokia !== undefined) return readStats(context, pattern, options);
  const query = parseQuery(pattern, false);
  const { connection } = context;
  const report = await limited(options, async (signal) => {
    await within({ signal }, connection.linked);
    // A fanout's browse shows a message once, however many of its brokers hold it, so no depth says how many it should.
    if (connection.transport.status.members) return undefined;
    return onOneLink(context, signal, (exchange) =>
      readFigures(exchange, query).catch((error) => (exchange.hasEnded ? Promise.reject(error) : undefined)),
    );
  });
  return report && select(report, query);
}
