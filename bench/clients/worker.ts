// Runs jobs on one Node client library. It stays alive between them, so that its JIT is warm.
import { createInterface } from 'node:readline';
import { setTimeout as delay } from 'node:timers/promises';
import type { Job, Result } from '../job.ts';
import { bodyOf, type Connection, type Driver } from './driver.ts';

const open: Driver = (await import(`./${process.argv[2]}.ts`)).default;

type Work = (connection: Connection, job: Job) => Promise<Partial<Result> | undefined>;

/** Keeps `window` sends pending for as long as `next` gives a body. */
function pump(
  connection: Connection,
  window: number,
  next: () => ReturnType<typeof bodyOf> | undefined,
  delayEvery: number = 0,
): Promise<undefined> {
  return new Promise((resolve) => {
    let [lanes, sent] = [window, 0];
    const step = (): void => {
      const body = next();
      if (body !== undefined) connection.send(body, step, delayEvery > 0 && ++sent % delayEvery === 0);
      else if (--lanes === 0) resolve(undefined);
    };
    for (let lane = 0; lane < window; lane++) step();
  });
}

/** For work that is over before the connection closes. */
async function timed(work: () => Promise<unknown>): Promise<Partial<Result>> {
  const start = performance.now();
  await work();
  return { elapsed: performance.now() - start };
}

const WORK: Record<Exclude<Job['work'], 'connect'>, Work> = {
  send(connection, job) {
    const body = bodyOf(job);
    let sent = 0;
    return timed(() => pump(connection, job.window, () => (sent++ < job.count ? body : undefined), job.delayEvery));
  },
  async drain(connection, job) {
    let received = 0;
    await new Promise<void>((resolve) =>
      connection.consume(job.destination, () => ++received === job.count && resolve()),
    );
  },
  async transact(connection, job) {
    const body = bodyOf(job);
    if (job.hasConsumer) await connection.consume(`${job.destination}.idle`, () => {});
    return timed(async () => {
      for (let sent = 0; sent < job.count; sent += job.window) await connection.transact(body, job.window);
    });
  },
  async forward(connection) {
    if (!connection.forward) throw new Error(`${process.argv[2]} has no driver for forwarding`);
    await connection.forward();
  },
  async burst(connection, job) {
    const responder = await open(job);
    await responder.respond();
    const body = bodyOf(job);
    // The first request also opens the reply queue.
    await connection.request(body);
    const result = await timed(() => Promise.all(Array.from({ length: job.count }, () => connection.request(body))));
    await responder.close();
    return result;
  },
  async request(connection, job) {
    const responder = await open(job);
    await responder.respond();
    const body = bodyOf(job);
    const times: number[] = [];
    while (times.length < job.count) {
      const start = performance.now();
      await connection.request(body);
      times.push(performance.now() - start);
    }
    await responder.close();
    times.sort((a, b) => a - b);
    return { p50: times[Math.floor(job.count * 0.5)], p99: times[Math.floor(job.count * 0.99)] };
  },
  async subscribe(connection, job) {
    const start = performance.now();
    await Promise.all(
      Array.from({ length: job.count }, (_, index) => connection.consume(`${job.destination}.${index}`, () => {})),
    );
    const elapsed = performance.now() - start;
    await stay(job);
    return { elapsed };
  },
  async stream(connection, job) {
    console.log('started');
    let last = performance.now();
    const end = last + job.duration;
    let [count, longestGap] = [0, 0];
    await pump(connection, job.confirmed ? 1 : job.window, () => {
      const now = performance.now();
      longestGap = Math.max(longestGap, now - last);
      last = now;
      return now < end && count < job.count ? String(count++) : undefined;
    });
    return { count, longestGap };
  },
};

async function stay({ duration }: Job): Promise<void> {
  if (duration === 0) return;
  console.log('started');
  await delay(duration);
}

async function run(job: Job): Promise<Result> {
  const connectStart = performance.now();
  const connections = await Promise.all(
    Array.from({ length: job.work === 'connect' ? job.count : 1 }, () => open(job)),
  );
  const [start, cpuBefore] = [performance.now(), process.cpuUsage()];
  const figures =
    job.work === 'connect'
      ? await stay(job).then(() => ({ elapsed: start - connectStart }))
      : await WORK[job.work](connections[0] as Connection, job);
  await Promise.all(connections.map((connection) => connection.close()));
  const { user, system } = process.cpuUsage(cpuBefore);
  return { count: job.count, elapsed: performance.now() - start, cpu: (user + system) / 1000, ...figures };
}

for await (const line of createInterface({ input: process.stdin }))
  console.log(JSON.stringify(await run(JSON.parse(line))));
