import { setFlagsFromString } from 'node:v8';
import { type BrokerStats, startBroker } from '@steadywire/broker';
import { printable } from '@steadywire/errors';
import { DEFAULT_ADDRESS } from '../common/program.ts';
import { onSignals } from '../common/signals.ts';
import { counted, printableLines } from '../common/style.ts';

const MAX_DESTINATIONS_SHOWN = 10;

/** The flags of mq-broker. */
export interface BrokerFlags {
  readonly listen?: string[];
  readonly data?: string;
  readonly config?: string;
  readonly name?: string;
  readonly allowBridges?: boolean;
  readonly withoutSecurity?: boolean;
  readonly statsInterval: number;
}

/** Runs a broker until a signal stops it, or its store fails. */
export async function serve({
  listen,
  data,
  config,
  name,
  statsInterval,
  allowBridges,
  withoutSecurity,
}: BrokerFlags): Promise<void> {
  // V8 would let the heap grow to four times a backlog's handles before it collects any garbage.
  setFlagsFromString('--heap-growing-percent=45');
  const stopping = new AbortController();
  onSignals(
    () => stopping.abort(),
    ({ exitCode }) => process.exit(exitCode),
  );
  // A script may wait with `mq-broker | head -1`, so a closed stdout must not stop the broker.
  process.stdout.on('error', () => {});

  const broker = await startBroker({
    config,
    name,
    allowBridges,
    withoutSecurity,
    dataDir: data,
    listen: listen ?? (config === undefined ? [DEFAULT_ADDRESS] : undefined),
    signal: stopping.signal,
    onStandby: () => console.log('standing by: another broker holds the data directory'),
    onWarning: (text) => console.error(`mq-broker: ${printableLines(text)}`),
  }).catch((error) => {
    if (!stopping.signal.aborted) throw error;
  });
  if (!broker) return;
  for (const uri of broker.uris) console.log(`listening on ${uri}`);
  if (broker.uris.length === 0) console.error('mq-broker: the configuration has no OpenWire listener; add --listen');

  let lastLine = describe(broker.stats());
  const report = (): void => {
    const line = describe(broker.stats());
    if (line !== lastLine) console.log(`${new Date().toISOString()} ${line}`);
    lastLine = line;
  };
  const reporting = statsInterval > 0 ? setInterval(report, statsInterval) : undefined;
  const failure = await broker.stopped;
  clearInterval(reporting);
  if (failure) throw failure;
  console.log('stopped');
}

/** One line, with the deepest destinations first. */
function describe({ connections, destinations }: BrokerStats): string {
  const all = Object.entries(destinations)
    .filter(([name]) => !name.startsWith('topic://ActiveMQ.Advisory.'))
    .sort(([, a], [, b]) => b.depth - a.depth || b.enqueued - a.enqueued);
  const shown = all.slice(0, MAX_DESTINATIONS_SHOWN).map(([name, { depth, consumers, enqueued, dequeued }]) => {
    return `${printable(name)} depth=${depth} consumers=${consumers} enqueued=${enqueued} dequeued=${dequeued}`;
  });
  const rest = all.length > shown.length ? [`and ${all.length - shown.length} more`] : [];
  return [counted(connections, 'connection'), ...shown, ...rest].join('; ');
}
