// usage: PORT ROUND_TRIP_MS. Relays to a port on loopback, holding each chunk for half the round trip. Prints its own port.
import { connect, createServer } from 'node:net';

const [port, roundTrip] = process.argv.slice(2).map(Number);
/** The most that is on its way in one direction, like the largest TCP window that Linux allows by default. */
const WINDOW = 6 * 1024 * 1024;
const OPTIONS = { allowHalfOpen: true, noDelay: true };

// Timers of one duration fire in the order in which they were set.
const later = roundTrip > 0 ? (work) => setTimeout(work, roundTrip / 2) : (work) => work();

function relay(from, to) {
  let onItsWay = 0;
  from.on('data', (chunk) => {
    onItsWay += chunk.length;
    if (onItsWay > WINDOW) from.pause();
    later(() =>
      to.write(chunk, () => {
        onItsWay -= chunk.length;
        if (onItsWay <= WINDOW) from.resume();
      }),
    );
  });
  from.on('end', () => later(() => to.end()));
  from.on('error', () => later(() => to.destroy()));
}

const server = createServer(OPTIONS, (client) => {
  const broker = connect({ ...OPTIONS, host: '127.0.0.1', port });
  relay(client, broker);
  relay(broker, client);
}).listen(0, '127.0.0.1', () => console.log(server.address().port));
