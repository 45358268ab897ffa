// Takes the ten jobs that JobSender.java sends, and gives up after half a minute without one.
import { connect } from 'steadywire';

const url = process.env.MQ_URL ?? 'failover:(tcp://127.0.0.1:61616)';
await using mq = await connect(url, { timeout: 10_000 });

let jobsLeft = 10;
for await (const message of mq.messages('JOBS.suspend,JOBS.delete', { timeout: 30_000 })) {
  const action = message.destination === 'queue://JOBS.suspend' ? 'Suspending' : 'Deleting';
  // A Java Integer in an ObjectMessage is read as a number.
  console.log(`${action} job ${Number(message.object())}`);
  await message.ack();
  if (--jobsLeft === 0) break;
}
