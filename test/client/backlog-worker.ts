// Works through a backlog with slow handlers that finish out of order, and prints what it measured as JSON.
// It has a process of its own, run with --expose-gc, so that the heap is the client's alone.
import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises';
import { connect } from 'steadywire';

const [url, queue] = process.argv.slice(2);
const [size, concurrency] = process.argv.slice(4).map(Number);
const SAMPLES = 10;

const handled = new Uint8Array(size);
const heapBytes = [];
let [total, finish] = [0, undefined];
const finished = new Promise((resolve) => {
  finish = resolve;
});

async function work() {
  const tally = { handled: 0, mostAtOnce: 0 };
  let running = 0;
  const handler = async (message) => {
    const number = Number(message.text());
    tally.mostAtOnce = Math.max(tally.mostAtOnce, ++running);
    if (number === 0) await new Promise(() => {});
    await (number % 3 ? turn() : sleep(1 + (number % 4)));
    running--;
    handled[number]++;
    tally.handled++;
    if (++total % Math.floor((size - 1) / SAMPLES) === 0) {
      globalThis.gc();
      const { heapUsed, arrayBuffers } = process.memoryUsage();
      heapBytes.push(heapUsed + arrayBuffers);
    }
    if (total === size - 1) finish();
  };
  const mq = await connect(url);
  await mq.consume(queue, handler, { concurrency });
  await finished;
  await mq.close({ timeout: 200 });
  return tally;
}

const consumers = await Promise.all([work(), work()]);
console.log(JSON.stringify({ consumers, heapBytes, handledOnce: handled.filter((times) => times === 1).length }));
