import { fileURLToPath } from 'node:url';
import { runNode } from '../support/index.ts';
import { Dice } from './dice.ts';
import { brokersFor, type Choices, commandFor, flagsFor, MODES, type Settings, settle } from './settings.ts';

/** A run with fewer faults would spend most of its time starting brokers. */
const LEAST_FAULTS = 10;
/** More go into further runs, so that a sweep of few configurations still draws many workloads. */
const MOST_FAULTS = 50;
/** The start of the line in which a run gives its result. */
export const RESULT = /^(ok|FAILED) /;
const MAIN = fileURLToPath(new URL('main.ts', import.meta.url));

/** Shares the faults among every version, configuration and mode that is not fixed, or among a sample if they are few. */
export function planSweep(choices: Choices): Settings[] {
  const dice = new Dice(choices.seed, 'sweep');
  const modes = choices.mode ? [choices.mode] : MODES;
  const cells = brokersFor(choices)
    .flatMap((brokers) => modes.map((mode) => ({ ...brokers, mode })))
    .map((cell) => ({ cell, rank: dice.between(0, 1e9) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ cell }) => cell);
  const rounds = Math.max(1, Math.ceil(choices.faults / cells.length / MOST_FAULTS));
  const count = Math.min(cells.length * rounds, Math.max(1, Math.floor(choices.faults / LEAST_FAULTS)));
  return Array.from({ length: count }, (_, index) => {
    const faults = Math.floor((choices.faults + index) / count);
    return settle({ ...choices, ...cells[index % cells.length], seed: dice.between(0, 1e9 - 1), faults });
  });
}

/** Plays each run in a process of its own, `jobs` at a time. Resolves with whether all passed. */
export async function sweep(runs: readonly Settings[], jobs: number): Promise<boolean> {
  const startedAt = performance.now();
  const waiting = [...runs];
  const failed: Settings[] = [];
  const work = async (): Promise<void> => {
    for (let settings = waiting.shift(); settings; settings = waiting.shift()) {
      const { code, lines, stderr } = await runNode(MAIN, flagsFor(settings)).exited;
      const result = lines.findIndex((line) => RESULT.test(line));
      console.log(
        result >= 0 ? lines.slice(result).join('\n') : `FAILED to finish: ${commandFor(settings)}\n${stderr}`,
      );
      if (code !== 0) failed.push(settings);
    }
  };
  await Promise.all(Array.from({ length: jobs }, work));
  const faults = runs.reduce((sum, settings) => sum + settings.faults, 0);
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  console.log(`\n${runs.length} runs of ${faults} faults in all took ${seconds} s, and ${failed.length} failed`);
  for (const settings of failed) console.log(commandFor(settings));
  return failed.length === 0;
}
