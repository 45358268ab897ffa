// A discovery agent of your own. This one follows a file that lists brokers, one on each line.
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { connect } from 'steadywire';
import { startBroker } from 'steadywire/broker';
import type { AgentPlugin } from 'steadywire/transports';

const roster: AgentPlugin = {
  async discover({ target }, { signal, update }) {
    // If reading throws, the client reports it, keeps the last list and calls this again.
    for (;;) {
      const text = await readFile(decodeURIComponent(target), 'utf8');
      update(text.split('\n').filter((line) => line.trim() !== ''));
      await delay(100, undefined, { signal });
    }
  },
};

const folder = await mkdtemp(join(tmpdir(), 'roster-'));
const file = join(folder, 'brokers.txt');
const [first, second] = await Promise.all([startBroker(), startBroker()]);
await writeFile(file, first.uri);

const mq = await connect(`discovery:(roster://${encodeURIComponent(file)})`, { plugins: { roster } });
await mq.send('orders', { sku: 7 });
console.log(`sent to ${mq.status.uri}`);

await writeFile(file, second.uri);
await first.stop();
await mq.send('orders', { sku: 8 });
console.log(`sent to ${mq.status.uri}`);

await mq.close();
await second.stop();
await rm(folder, { recursive: true });
