// BROKER_KILLS and BROKER_SEED choose a longer or a different run.
import { setTimeout as delay } from 'node:timers/promises';
import fc from 'fast-check';
import { connect } from 'steadywire';
import { startPair } from 'steadywire/testing';
import { expect, it } from 'vitest';
import { eventually, owned } from '../support/vitest.ts';

const KILLS = Number(process.env.BROKER_KILLS ?? 4);
const SEED = Number(process.env.BROKER_SEED ?? 1);
const WINDOW = 200;
const logger = { debug() {}, info() {}, warn() {}, error() {} };

it(`loses and doubles no confirmed message through ${KILLS} SIGKILLs under load (seed ${SEED})`, {
  timeout: 60_000 + KILLS * 10_000,
}, async () => {
  const pair = await owned(startPair());
  const open = () => owned(connect(pair.uri, { logger }));
  const [producer, consumer] = [await open(), await open()];

  // One member of the composite is consumed as it comes, so that the journal is compacted. The other piles up.
  const live = [];
  await consumer.consume('live', (message) => void live.push(Number.parseInt(message.text(), 10)));
  let sent = 0;
  let confirmed = 0;
  let isRunning = true;
  const load = Array.from({ length: WINDOW }, async () => {
    while (isRunning) {
      const number = sent++;
      await producer.send(number % 50 === 0 ? 'live,kept' : 'live', `${number}`.padEnd(number % 700));
      confirmed++;
    }
  });

  const moments = fc.sample(fc.noBias(fc.nat(150)), { seed: SEED, numRuns: KILLS });
  for (const moment of moments) {
    const before = confirmed;
    await eventually(() => confirmed).toBeGreaterThan(before);
    await delay(moment);
    await pair.failOver();
  }
  isRunning = false;
  await Promise.all(load);

  const kept = [];
  for await (const message of producer.browse('kept')) kept.push(Number.parseInt(message.text(), 10));
  expect(kept).toEqual(Array.from({ length: Math.ceil(sent / 50) }, (_, index) => index * 50));
  await expect.poll(() => live.length, { timeout: 50_000 }).toBeGreaterThanOrEqual(sent);
  expect(live.toSorted((a, b) => a - b).findIndex((number, index) => number !== index)).toBe(-1);
  if (process.env.BROKER_KILLS) console.log(`${sent} messages confirmed and received`);
});
