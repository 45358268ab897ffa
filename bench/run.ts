// npm run bench -- [SUITE]... [--rounds N] [--rows REGEX] [--clients a,b] [--write]
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { ROOT, whyNoActiveMq } from '../test/support/index.ts';
import type { Report, Suite } from './suite.ts';
import { CLIENTS, type ClientName, Workers } from './workers.ts';

const PAGE = join(ROOT, 'docs/benchmarks.md');
const SUITES = readdirSync(join(ROOT, 'bench/suites')).map((file) => file.replace('.ts', ''));

/** Replaces the suite's part of the page. */
function publish(name: string, { markdown, svg }: Report): void {
  const part = new RegExp(`(<!-- ${name} -->\n).*?(<!-- /${name} -->)`, 's');
  writeFileSync(
    PAGE,
    readFileSync(PAGE, 'utf8').replace(part, (_, start, end) => `${start}${markdown}\n${end}`),
  );
  if (svg) writeFileSync(join(ROOT, `docs/benchmarks-${name}.svg`), svg);
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '5' },
    rows: { type: 'string', default: '' },
    clients: { type: 'string', default: CLIENTS.join() },
    write: { type: 'boolean', default: false },
  },
});
const names = positionals.length > 0 ? positionals : ['core'];
const obstacle = names.every((name) => SUITES.includes(name)) ? whyNoActiveMq() : `the suites are ${SUITES.join(', ')}`;
if (obstacle) throw new Error(`Cannot run: ${obstacle}`);

for (const name of names) {
  await using workers = new Workers();
  const suite: Suite = (await import(`./suites/${name}.ts`)).default;
  const report = await suite({
    workers,
    rounds: Number(values.rounds),
    clients: values.clients.split(',') as ClientName[],
    includes: (title) => new RegExp(values.rows, 'i').test(title),
  });
  console.log(`\n${report.markdown}\n`);
  if (values.write) publish(name, report);
}
