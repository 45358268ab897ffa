import { randomInt } from 'node:crypto';
import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { InvalidArgumentError, Option, program } from 'commander';
import { ROOT } from '../support/index.ts';
import type { Build } from './clients.ts';
import { reportViolations, summarise } from './report.ts';
import { runChaos } from './run.ts';
import { type Choices, commandFor, MODES, runOptionsFor, type Settings, settle } from './settings.ts';
import { planSweep, sweep } from './sweep.ts';
import { CONFIGURATIONS, TOPOLOGIES } from './topologies/index.ts';
import { FEATURES, type Feature } from './workloads/mixed.ts';

const PROGRESS_EVERY = 50;
const HISTORIES = join(ROOT, 'node_modules/.cache/chaos');

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number of up to nine digits.');
  return Number(text);
}

function featureList(text: string): Feature[] {
  if (text === 'all') return [...FEATURES];
  const names = (text === 'none' ? [] : text.split(',')) as Feature[];
  if (names.every((name) => FEATURES.includes(name))) return names;
  throw new InvalidArgumentError(`It must be all, none, or some of ${FEATURES.join()}.`);
}

async function loadBuild(path: string): Promise<Build> {
  const folder = realpathSync(path);
  const { connect } = await import(pathToFileURL(join(folder, 'index.js')).href);
  return { connect, folder };
}

/** Resolves with whether the run passed. */
async function play(settings: Settings): Promise<boolean> {
  const { seed, topology, broker, configuration, mode, roundTrip, client } = settings;
  console.log(commandFor(settings));
  const startedAt = performance.now();
  const seconds = (): number => Math.round((performance.now() - startedAt) / 1000);
  const options = runOptionsFor(settings);
  const history = await runChaos({
    ...options,
    ...(client && { build: await loadBuild(client) }),
    onFault: (count) => count % PROGRESS_EVERY === 0 && console.log(`${count} faults in ${seconds()} s`),
  });

  const violations = reportViolations(history, options.topology.rules, settings);
  const name = topology ? `${topology} ${mode}` : `${broker} ${configuration} ${mode} ${roundTrip} ms`;
  console.log(`${violations ? 'FAILED' : 'ok'} ${name}, seed ${seed}, ${seconds()} s: ${summarise(history)}`);
  if (!violations) return true;
  const file = join(HISTORIES, `${name.replaceAll(' ', '-')}-${seed}.json`);
  mkdirSync(HISTORIES, { recursive: true });
  writeFileSync(file, JSON.stringify(history));
  console.log(`${violations}\nThe whole history is in ${file}\n`);
  return false;
}

const MIXED_ONLY = ['sweep', 'broker', 'configuration', 'roundTrip', 'features'];

const {
  sweep: isSweep,
  jobs,
  ...choices
} = program
  .name('npm run chaos --')
  .description('Drives producers and consumers through faults on real brokers, and checks what became of each message.')
  .option('--seed <number>', 'draws the faults, and whatever no other flag fixes', wholeNumber, randomInt(1e9))
  .option('--faults <count>', 'how many faults, in all', wholeNumber, 50)
  .option('--sweep', 'shares the faults among every version, configuration and mode that is not fixed')
  .option('--jobs <count>', 'how many runs of a sweep go at once', wholeNumber, availableParallelism())
  .option('--broker <version>', 'the version of the broker, or how it starts, such as 5.19, 6 or artemis')
  .addOption(new Option('--configuration <name>', "the broker's configuration").choices(Object.keys(CONFIGURATIONS)))
  .addOption(new Option('--mode <name>', 'how the clients send').choices(MODES))
  .option('--round-trip <ms>', 'how far away the broker is', wholeNumber)
  .option('--features <list>', `what the workload has: all, none, or some of ${FEATURES.join()}`, featureList)
  .option('--client <folder>', 'tests the build whose index.js is there, in place of the source')
  .addOption(
    new Option('--topology <name>', 'runs the uniform workload on these brokers')
      .choices(Object.keys(TOPOLOGIES))
      .conflicts(MIXED_ONLY),
  )
  .option('--messages <count>', 'how many messages the uniform workload has (default: 50000)', wholeNumber)
  .parse()
  .opts<Choices & { sweep?: boolean; jobs: number }>();

if (choices.messages !== undefined && !choices.topology) program.error('error: --messages needs --topology');
if (jobs === 0) program.error('error: --jobs must be at least 1');
if (isSweep) console.log(`${commandFor(choices)} --sweep`);
const hasPassed = isSweep ? await sweep(planSweep(choices), jobs) : await play(settle(choices));
process.exit(hasPassed ? 0 : 1);
