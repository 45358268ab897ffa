// The main job: a round trip, a failover, and the same in process.
import { connect } from 'steadywire';
import { startPair } from 'steadywire/testing';

async function roundTrip(mq, body) {
  await mq.send('job', body);
  const message = await mq.receive('job');
  await message.ack();
  console.log(message.text());
}

const pair = await startPair();
const mq = await connect(pair.uri);
await roundTrip(mq, 'before');
await mq.send('kept', 'stored');
console.log((await pair.failOver()).name);
await roundTrip(mq, 'after');
console.log((await mq.receive('kept')).text());
await mq.close();
await pair.close();

const local = await connect('vm://job');
await roundTrip(local, 'in process');
await local.close();
