import { setTimeout as delay } from 'node:timers/promises';
import { type FaultProxy, startFaultProxy } from 'steadywire/testing';
import { type ActiveMq, startActiveMq, startMuteListener, uniqueName } from '../../test/support/index.ts';
import { built } from '../built.ts';
import { figure, median, table } from '../figures.ts';
import type { Report, Settings } from '../suite.ts';
import type { ClientName, Workers } from '../workers.ts';

/** Two addresses of one broker, each behind a proxy. */
interface Stage {
  readonly client: ClientName;
  readonly workers: Workers;
  readonly broker: ActiveMq;
  readonly proxies: readonly [FaultProxy, FaultProxy];
  url(query?: string): string;
}

const milliseconds = (value: number): string => `${figure(value)} ms`;
const FOREVER = 2 ** 31 - 1;
const MAX_CONNECTS = 40;

async function repeated(times: number, run: () => Promise<number>): Promise<number[]> {
  const samples: number[] = [];
  while (samples.length < times) samples.push(await run());
  return samples;
}

async function pastMuteAddress({ client, workers, broker }: Stage, query: string): Promise<string> {
  await using mute = await startMuteListener();
  const url = `failover:(${mute.uri},${broker.uri})${query}`;
  // In random order, only some connects meet the mute address.
  for (let attempt = 0; attempt < MAX_CONNECTS; attempt++) {
    const { elapsed } = await workers.run(client, { work: 'connect', url });
    if (mute.sockets.length > 0) return milliseconds(elapsed);
  }
  throw new Error(`${client} did not dial the mute address in ${MAX_CONNECTS} connects`);
}

/** The longest wait of a sender that awaits each confirmation, when the fault strikes its link. */
async function stall(
  { client, workers, proxies, url }: Stage,
  query: string,
  fault: (proxy: FaultProxy) => void,
): Promise<number> {
  const job = {
    work: 'stream',
    url: url(`?randomize=false${query}`),
    topic: true,
    persistent: false,
    count: FOREVER,
    duration: 600,
  } as const;
  const result = await workers.run(client, job, () => delay(300).then(() => fault(proxies[0])));
  proxies[0].heal();
  return result.longestGap as number;
}

async function afterReset(stage: Stage, query: string): Promise<string> {
  const samples = await repeated(25, () => stall(stage, query, (proxy) => proxy.cut()));
  return milliseconds(median(samples.slice(10)));
}

async function lostInCuts({ client, workers, broker, proxies, url }: Stage): Promise<string> {
  const destination = uniqueName('cuts');
  const job = {
    work: 'stream',
    url: url(),
    destination,
    persistent: false,
    confirmed: false,
    count: FOREVER,
    duration: 2500,
  } as const;
  const { count } = await workers.run(client, job, async () => {
    for (let cut = 0; cut < 10; cut++) {
      await delay(150);
      for (const proxy of proxies) for (const link of proxy.links) link.drop('toBroker');
      await delay(20);
      for (const proxy of proxies) proxy.cut();
    }
  });
  await using mq = await built.connect(broker.uri);
  const arrived = new Set<string>();
  for await (const message of mq.messages(destination, { timeout: 2000 })) {
    arrived.add(message.text());
    await message.ack();
  }
  return `lost ${(count - arrived.size).toLocaleString('en-US')} of ${count.toLocaleString('en-US')}`;
}

/** When each login reaches the broker, counted from the end of an outage. */
async function returningHerd({ client, workers, proxies: [proxy] }: Stage): Promise<string> {
  const logins: number[] = [];
  await workers.run(
    client,
    { work: 'connect', url: `failover:(${proxy.uri})`, count: 50, duration: 9000 },
    async () => {
      await delay(1200);
      proxy.refuse();
      proxy.cut();
      await delay(3000);
      proxy.heal();
      proxy.onFrame(({ type }) => void (type === 3 && logins.push(performance.now())));
    },
  );
  proxy.onFrame(undefined);
  const busiest = Math.max(
    ...logins.map((start) => logins.filter((time) => time >= start && time < start + 100).length),
  );
  return `${busiest} of ${logins.length}`;
}

/** From the cut until the broker has been told of the last consumer again. */
async function restoringConsumers({ client, workers, proxies: [first, second], url }: Stage): Promise<string> {
  const samples = await repeated(5, async () => {
    let [cutAt, lastAt] = [0, 0];
    second.onFrame(({ type }) => {
      if (type === 5) lastAt = performance.now();
    });
    await workers.run(
      client,
      { work: 'subscribe', url: url('?randomize=false'), count: 1000, duration: 2500 },
      async () => {
        await delay(1000);
        cutAt = performance.now();
        first.cut();
      },
    );
    second.onFrame(undefined);
    return lastAt - cutAt;
  });
  return milliseconds(median(samples));
}

const silence =
  (query: string) =>
  async (stage: Stage): Promise<string> =>
    milliseconds(await stall(stage, query, (proxy) => proxy.mute()));

const FAULTS: [title: string, measure: (stage: Stage) => Promise<string>][] = [
  ['The link is reset: stall', (stage) => afterReset(stage, '')],
  ['The same with `backup=true`', (stage) => afterReset(stage, '&backup=true')],
  ['One of two addresses is mute: a connect that dials it', (stage) => pastMuteAddress(stage, '')],
  ['The first is mute, `randomize=false`: connect', (stage) => pastMuteAddress(stage, '?randomize=false')],
  ['The link goes silent: stall', silence('')],
  ['The same with `maxInactivityDuration=2000`', silence('&nested.wireFormat.maxInactivityDuration=2000')],
  ['10 cuts under non-persistent sends, each after 20 ms of swallowed bytes', lostInCuts],
  ['50 clients return after 3 s: logins in the busiest 100 ms', returningHerd],
  ['1,000 consumers are sent to the broker again after a reset', restoringConsumers],
];

export default async function failover({ workers, includes, clients }: Settings): Promise<Report> {
  await using broker = await startActiveMq({ fullJit: true, persistent: false });
  await using first = await startFaultProxy(broker.uri);
  await using second = await startFaultProxy(broker.uri);
  const url = (query: string = ''): string => `failover:(${first.uri},${second.uri})${query}`;
  const rows: string[][] = [];
  for (const [title, measure] of FAULTS.filter(([each]) => includes(each))) {
    const row = [title];
    for (const client of ['steadywire', 'java'] as const) {
      row.push(
        clients.includes(client) ? await measure({ client, workers, broker, proxies: [first, second], url }) : '-',
      );
    }
    rows.push(row);
    console.error(row.join(' | '));
  }
  return { markdown: table(['Fault', 'Steadywire', 'Java'], rows) };
}
