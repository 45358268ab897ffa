import { setTimeout as delay } from 'node:timers/promises';
import type { DestinationStats } from '@steadywire/client';
import { messageOf, printable } from '@steadywire/errors';
import { Exit, exitCodeOf } from '../common/failure.ts';
import type { Output } from '../common/output.ts';
import { counted, painterFor } from '../common/style.ts';
import { type Column, outputWidth, shorten, table } from '../common/table.ts';
import { deepestFirst, figure, HOW_TO_GET_DEPTHS, nameColumns } from './columns.ts';
import type { StatFlags } from './flags.ts';
import { graphOf, type Trend, Trends } from './trends.ts';

/** The alternate screen, with no cursor and no wrapping of lines. */
const ENTER_SCREEN = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const LEAVE_SCREEN = '\x1b[?7h\x1b[?25h\x1b[?1049l';
const REDRAW_INTERVAL = 1000;

/** Where readings come from. */
export interface StatsReader {
  readonly stopping: AbortSignal;
  read(): Promise<DestinationStats[]>;
  /** What is wrong with the link, if anything is. */
  trouble(): string | undefined;
}

const perSecond = (rate: number | null): string => (rate === null ? '-' : rate.toFixed(rate > 0 && rate < 10 ? 1 : 0));

function outlook({ unattended, emptyIn }: Trend): string {
  if (unattended) return 'no consumer!';
  if (emptyIn === null) return '';
  if (emptyIn < 100) return `${Math.ceil(emptyIn)}s`;
  return emptyIn < 6000 ? `${Math.round(emptyIn / 60)}m` : `${Math.round(emptyIn / 3600)}h`;
}

const TREND_COLUMNS: Column<Trend>[] = [
  { title: 'TREND', text: ({ depths }) => graphOf(depths).padEnd(12), isLeft: true, dropOrder: 4 },
  { title: 'IN/S', text: ({ rateIn }) => perSecond(rateIn), dropOrder: 1 },
  { title: 'OUT/S', text: ({ rateOut }) => perSecond(rateOut), dropOrder: 2 },
  { title: 'CONSUMERS', text: ({ consumers }) => figure(consumers), dropOrder: 3 },
  { title: 'IN-FLIGHT', text: ({ inFlight }) => figure(inFlight), dropOrder: 5 },
  { title: 'EMPTY IN', text: outlook, isLeft: true },
];

/** What needs attention comes first, since only the first rows fit a screen. */
function urgentFirst(a: Trend, b: Trend): number {
  return Number(b.unattended) - Number(a.unattended) || deepestFirst(a, b) || (b.rateIn ?? 0) - (a.rateIn ?? 0);
}

function drawScreen(trends: readonly Trend[], readAt: Date | undefined, trouble: string | undefined): void {
  const paint = painterFor(process.stdout);
  const width = outputWidth();
  const depth = trends.reduce((sum, trend) => sum + (trend.depth ?? 0), 0);
  const hasDepths = trends.every((trend) => trend.depth !== null);
  const totals = `${counted(trends.length, 'destination')}${hasDepths ? `, ${counted(depth, 'message')}` : ''}`;
  const title = readAt ? `${readAt.toTimeString().slice(0, 8)}  ${totals}` : 'Reading';
  const notice = trouble ?? (hasDepths ? '' : HOW_TO_GET_DEPTHS);
  const shown = trends.slice(0, Math.max(1, (process.stdout.rows || 24) - 4));
  const [heading = '', ...rows] = table<Trend>([...nameColumns(trends), ...TREND_COLUMNS], shown, width);
  const lines = [
    shorten(title, width),
    paint('yellow', shorten(printable(notice), width)),
    paint('bold', heading),
    ...rows.map((row, index) => (trouble ? paint('dim', row) : shown[index]?.unattended ? paint('red', row) : row)),
    paint(
      'dim',
      trends.length > shown.length ? shorten(`and ${trends.length - shown.length} more; give a pattern`, width) : '',
    ),
  ];
  // Each line is erased before it is written: erasing after a full one would take its last character.
  process.stdout.write(`\x1b[H${lines.map((line) => `\x1b[2K${line}`).join('\r\n')}\x1b[J`);
}

function asLines(trends: readonly Trend[], time: Date, json: boolean | undefined): string[] {
  if (json) return trends.map(({ depths: _, ...trend }) => printable(JSON.stringify({ time, ...trend })));
  return [time.toJSON(), ...table<Trend>([...nameColumns(trends), ...TREND_COLUMNS], trends), ''];
}

/** Reads until it is stopped. After a first reading, a failure is shown, and the next reading is tried. */
export async function watch(reader: StatsReader, output: Output, { interval, json }: StatFlags): Promise<void> {
  const history = new Trends();
  const hasScreen = process.stdout.isTTY && process.env.TERM !== 'dumb' && !json;
  let trends: Trend[] = [];
  let readAt: Date | undefined;
  let failure: string | undefined;
  const draw = (): void => drawScreen(trends, readAt, reader.trouble() ?? failure);
  const redrawing = hasScreen ? setInterval(draw, REDRAW_INTERVAL) : undefined;
  if (hasScreen) process.stdout.on('resize', draw).write(ENTER_SCREEN);
  try {
    for (;;) {
      try {
        trends = history.add(await reader.read(), performance.now()).sort(urgentFirst);
        [readAt, failure] = [new Date(), undefined];
      } catch (error) {
        if (reader.stopping.aborted || !readAt || exitCodeOf(error) === Exit.usage) throw error;
        failure = messageOf(error);
      }
      if (hasScreen) draw();
      else if (failure) console.error(`mq-stat: ${printable(failure)}`);
      else await output.write(asLines(trends, readAt, json).map((line) => `${line}\n`));
      await delay(interval, undefined, { signal: reader.stopping });
    }
  } finally {
    clearInterval(redrawing);
    if (hasScreen) process.stdout.off('resize', draw).write(LEAVE_SCREEN);
  }
}
