import { randomInt } from 'node:crypto';
import { InvalidArgumentError, Option, program } from 'commander';
import { planFaults } from './faults.ts';
import { commandFor, reportViolations, type Settings, summarise } from './report.ts';
import { runChaos } from './run.ts';
import { TOPOLOGIES } from './topologies/index.ts';

const PROGRESS_EVERY = 50;

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number of up to nine digits.');
  return Number(text);
}

const settings = program
  .name('npm run chaos --')
  .description('Drives producers and consumers through faults on real brokers, and checks what became of each message.')
  .option('--seed <number>', 'picks the faults', wholeNumber, randomInt(1e9))
  .option('--faults <count>', 'how many faults', wholeNumber, 50)
  .option('--messages <count>', 'how many messages', wholeNumber, 50_000)
  .addOption(new Option('--topology <name>', 'which brokers').choices(Object.keys(TOPOLOGIES)).default('pair'))
  .parse()
  .opts<Settings>();

console.log(commandFor(settings));
const topology = TOPOLOGIES[settings.topology];
const startedAt = performance.now();
const seconds = (): number => Math.round((performance.now() - startedAt) / 1000);
const tally: Record<string, { struck: number; onTarget: number }> = {};
let passed = 0;

const history = await runChaos({
  topology,
  faults: planFaults(settings.seed, settings.faults),
  messages: settings.messages,
  onFault({ kind }, wasOnTarget) {
    tally[kind] ??= { struck: 0, onTarget: 0 };
    tally[kind].struck++;
    if (wasOnTarget) tally[kind].onTarget++;
    if (++passed % PROGRESS_EVERY === 0) console.log(`${passed} faults in ${seconds()} s`);
  },
});

console.table(tally);
console.log(summarise(history));
const violations = reportViolations(history, topology.rules, settings);
console.log(violations ?? `No violation, in ${seconds()} s`);
process.exit(violations ? 1 : 0);
