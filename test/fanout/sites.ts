import { connect, createClient } from 'steadywire';
import { startFaultProxy } from 'steadywire/testing';
import { owned, until } from '../support/vitest.ts';

export { until };

export const numbers = (count, first = 0) => Array.from({ length: count }, (_, index) => first + index);

/** A fault proxy in front of each broker, for the running test. */
export const proxiesTo = (...brokers) => Promise.all(brokers.map(({ uri }) => owned(startFaultProxy(uri))));

export function takeDown(proxy) {
  proxy.refuse();
  proxy.cut();
}

/** A client of a fanout over these members, not yet connected, with what it has reported. */
export function fanoutTo(members, query = '', options = {}) {
  const uris = members.map((member) => member.uri ?? member).join();
  const mq = owned(createClient(`fanout:(static:(${uris}))?maxReconnectDelay=50&${query}`, options));
  const [warnings, events] = [[], []];
  mq.on('warning', (warning) => warnings.push(warning));
  for (const name of ['interrupted', 'resumed', 'error']) mq.on(name, () => events.push(name));
  const states = () => mq.status.members.map(({ state }) => state).join();
  const missed = (reason) =>
    warnings.filter((warning) => warning.reason === reason).reduce((sum, { count }) => sum + count, 0);
  const caughtUp = () => until(() => mq.status.members.every(({ lag }) => lag === 0));
  return { mq, warnings, events, states, missed, caughtUp };
}

/** The same, once every member is connected. */
export async function connectedFanoutTo(members, query = '', options = {}) {
  const fanout = fanoutTo(members, query, options);
  await fanout.mq.ready();
  await until(() => fanout.mq.status.members.every(({ state }) => state === 'connected'));
  return fanout;
}

/** What a queue holds on one broker, in order. It is consumed, since a browse of ActiveMQ can stop short. */
export async function drain({ uri }, queue) {
  const mq = await connect(uri);
  const bodies = [];
  await mq.send(queue, { isEnd: true });
  for await (const message of mq.messages(queue)) {
    await message.ack();
    if (message.json().isEnd) break;
    bodies.push(message.json());
  }
  await mq.close();
  return bodies;
}

/** Collects what one broker delivers from a destination. */
export async function listenTo({ uri }, destination) {
  const mq = await owned(connect(uri));
  const bodies = [];
  await mq.consume(destination, (message) => void bodies.push(message.json()));
  return bodies;
}

/** Consumes into an array. */
export async function collect(mq, destination, options = {}) {
  const seen = [];
  const consumer = await mq.consume(destination, (message) => void seen.push(message.json()), options);
  return { seen, consumer };
}

/** A connected fanout over an agent whose list the test sets. */
export async function listedFanout(first, query = '') {
  const observers = [];
  const list = (...members) => observers[0].update(members.map(({ uri }) => uri));
  const discover = (_, observer) => {
    observers.push(observer);
    list(...first);
  };
  return { ...(await connectedFanoutTo(['registry://x'], query, { plugins: { registry: { discover } } })), list };
}
