// usage: URL DESTINATION COUNT. Sends 1 KiB messages through sendAll, on plain Node so that the memory is the product's alone.
import { connect } from '../../dist/index.js';

const [url, destination, count] = process.argv.slice(2);
const heaps = [];

function* bodies() {
  const body = Buffer.alloc(1024);
  for (let sent = 1; sent <= count; sent++) {
    yield body;
    if (sent % (count / 10) > 0) continue;
    // Only with --expose-gc, since collecting would flatter the peak.
    globalThis.gc?.();
    heaps.push(process.memoryUsage().heapUsed);
  }
}

const mq = await connect(url);
await mq.sendAll(destination, bodies(), { persistent: false });
await mq.close();
console.log(JSON.stringify({ peakRss: process.resourceUsage().maxRSS * 1024, heaps }));
