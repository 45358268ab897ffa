// npm run bench -- [SUITE]... [--rounds N] [--scale N] [--rows REGEX] [--clients a,b] [--write]
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { type ActiveMq, ROOT, startActiveMq, whyNoActiveMq } from '../test/support/index.ts';
import type { Report, Settings, Suite } from './suite.ts';
import { BENCH_BROKER, warmUp } from './throughput.ts';
import { CLIENTS, type ClientName, Workers } from './workers.ts';

const PAGE = join(ROOT, 'docs/benchmarks.md');
const SUITES = readdirSync(join(ROOT, 'bench/suites')).map((file) => file.replace('.ts', ''));

/** Replaces the suite's part of the page. */
function publish(name: string, { markdown, svg }: Report): void {
  const part = new RegExp(`(<!-- ${name} -->\n).*?(<!-- /${name} -->)`, 's');
  const page = readFileSync(PAGE, 'utf8');
  if (!part.test(page)) throw new Error(`${PAGE} has no part for ${name}`);
  writeFileSync(
    PAGE,
    page.replace(part, (_, start, end) => `${start}${markdown}\n${end}`),
  );
  if (svg) writeFileSync(join(ROOT, `docs/benchmarks-${name}.svg`), svg);
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '5' },
    scale: { type: 'string', default: '1' },
    rows: { type: 'string', default: '' },
    clients: { type: 'string', default: CLIENTS.join() },
    write: { type: 'boolean', default: false },
  },
});
const names = positionals.length > 0 ? positionals : ['core'];
const obstacle = names.every((name) => SUITES.includes(name)) ? whyNoActiveMq() : `the suites are ${SUITES.join(', ')}`;
if (obstacle) throw new Error(`Cannot run: ${obstacle}`);

await using workers = new Workers();
let broker: Promise<ActiveMq> | undefined;
const settings: Settings = {
  workers,
  rounds: Number(values.rounds),
  scale: Number(values.scale),
  clients: values.clients.split(',') as ClientName[],
  includes: (title) => new RegExp(values.rows, 'i').test(title),
  sharedBroker: () => (broker ??= startWarmBroker()),
};

async function startWarmBroker(): Promise<ActiveMq> {
  const started = await startActiveMq(BENCH_BROKER);
  await warmUp(workers, started, settings.clients);
  return started;
}

for (const name of names) {
  const start = performance.now();
  try {
    const suite: Suite = (await import(`./suites/${name}.ts`)).default;
    const report = await suite(settings);
    console.log(`\n${report.markdown}\n`);
    if (values.write) publish(name, report);
  } catch (error) {
    // The other suites still run.
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  }
  console.error(`${name} took ${Math.round((performance.now() - start) / 1000)} s`);
}
await (await broker)?.kill();
