// Each line of stdin is `URL QUEUE COUNT WORKERS LATE hold|time`. A message's type is how many milliseconds it takes.
// The last worker joins LATE milliseconds after the others. Once COUNT are handled, it prints the time and the memory held.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../../dist/index.js';

function memory() {
  // Buffers are freed in the background after a collection, and the next one waits for that.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

for await (const line of createInterface({ input: process.stdin })) {
  const [url, queue, count, workers, late, measure] = line.split(' ');
  const clients = await Promise.all(Array.from({ length: Number(workers) }, () => connect(url)));
  let [left, finish] = [Number(count)];
  const done = new Promise((resolve) => {
    finish = resolve;
  });
  const tally = () => void (--left === 0 && finish());
  const before = measure === 'hold' ? memory() : 0;
  const start = performance.now();
  for (const mq of clients) {
    if (mq === clients.at(-1) && Number(late) > 0) await sleep(Number(late));
    await mq.consume(queue, ({ type }) => (type ? sleep(Number(type)).then(tally) : tally()));
  }
  await done;
  const elapsed = performance.now() - start;
  const held = measure === 'hold' ? memory() - before : 0;
  await Promise.all(clients.map((mq) => mq.close()));
  console.log(JSON.stringify({ elapsed, held }));
}
