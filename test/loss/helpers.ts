import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { TransactionOperation } from '@steadywire/openwire';
import { drain, open, openThroughProxy } from '../client/helpers.ts';
import { asJson, numbers, owned, startListener, subscribe, uniqueName, until } from '../support/vitest.ts';

const FAILED_TRANSACTION = ['TRANSACTION_ROLLED_BACK', 'TRANSACTION_UNKNOWN'];

/** Runs a transaction as an application would: again after a lost link, and for no other reason. */
async function transact(mq, work) {
  for (;;) {
    const { interruptions } = mq.status.counters;
    try {
      return await mq.transaction(work);
    } catch (error) {
      if (!FAILED_TRANSACTION.includes(error.code) || mq.status.counters.interruptions === interruptions) throw error;
    }
  }
}

/** Starts the sends in one tick, through a client or a transaction. `optionsOf` takes a body's index. */
const sendEach = (sender, destination, bodies, optionsOf = () => ({})) =>
  Promise.all(bodies.map((body, index) => sender.send(destination, body, optionsOf(index))));

const sendInTransaction = (mq, ...what) => transact(mq, (tx) => sendEach(tx, ...what));

export const DEFAULT = { name: 'default sends', groupCommit: false, send: sendEach };
export const GROUP_COMMIT = { name: 'group commit', groupCommit: true, send: sendEach };
export const TRANSACTION = { name: 'a transaction', groupCommit: false, send: sendInTransaction };

/** The two modes of a client. */
export const MODES = [DEFAULT, GROUP_COMMIT];

/** The ways in which an application can send a burst. */
export const WAYS = [...MODES, TRANSACTION];

export const isMessage = (frame) => frame.kind === 'Message';
export const isPlain = (frame) => isMessage(frame) && frame.transactionId === null;
export const isCommit = (frame) => frame.kind === 'TransactionInfo' && frame.type === TransactionOperation.commit;

/** Whether the frame makes the broker store something and show it to consumers. */
export const publishes = (frame) => isPlain(frame) || isCommit(frame);

export const isResponse = ({ kind }) => kind === 'Response' || kind === 'ExceptionResponse';

export const isAddressedTo = (frame, name) => isMessage(frame) && frame.destination.name === name;

/** The same for a request and its response, and for no other frame. */
export const exchangeOf = (frame) =>
  `${frame.link.number}:${isResponse(frame) ? frame.correlationId : frame.commandId}`;

/** Sends small bursts until the client has committed a batch, so that its connection for batches is open. */
export async function warmUp(mq, proxy) {
  const queue = uniqueName('warm.up');
  let hasCommitted = false;
  proxy.onFrame(({ decode }) => {
    hasCommitted ||= isCommit(decode());
  });
  await until(() => sendEach(mq, queue, numbers(20)).then(() => hasCommitted));
  proxy.onFrame(undefined);
}

/**
 * A client behind a fault proxy. `onFrame` sets a hook that gets decoded frames, each with its `link`.
 * Under group commit the client is warmed up, unless it is to be `cold`.
 */
export async function openSender(broker, { groupCommit }, { cold = false, query = '' } = {}) {
  const sender = await openThroughProxy(broker, query, { groupCommit });
  const onFrame = (hook) => sender.proxy.onFrame(hook && (({ decode, link }) => hook({ ...decode(), link })));
  const prepare = () => groupCommit && !cold && warmUp(sender.mq, sender.proxy);
  await prepare();
  return { ...sender, onFrame, reconnect: () => sender.cut().then(prepare) };
}

/** Cuts the sender's links in place of the next confirmation, so that it sends again what the broker has stored. */
export function loseNextConfirmation({ proxy, onFrame }) {
  let request: string | undefined;
  onFrame((frame) => {
    if (publishes(frame)) request ??= exchangeOf(frame);
    if (!isResponse(frame) || exchangeOf(frame) !== request) return;
    onFrame(undefined);
    proxy.cut();
  });
}

/** A client that shows what the broker really holds, because it hides no duplicate. */
export const openObserver = (broker, options = {}) =>
  open(broker, 'jms.checkForDuplicates=false', { groupCommit: false, ...options });

/** A JSON body of this many bytes. */
export const padded = (number, size) => String(number).padEnd(size);

export const trimmed = (message) => message.text().trim();

export const drainJson = (mq, queue) => drain(mq, queue, (message) => message.json());

/** Takes all that the client's durable subscription holds, up to a marker that is sent now. It creates one if need be. */
export async function drainDurable(mq, topic) {
  const { bodies, close } = await subscribe(mq, topic, { durable: 'subscription' }, asJson);
  await mq.send(topic, { isMarker: true });
  await until(() => bodies.some((body) => body.isMarker));
  await close();
  return bodies.filter((body) => !body.isMarker);
}

/** Queues named `full.…` make producers wait once they hold one message of `FILLER`'s size. */
export const FULL_QUEUES = ['full.>', 'Consumer.*.VirtualTopic.full.>']
  .map(
    (queue) => `<policyEntry queue="${queue}" memoryLimit="20kb" producerFlowControl="true">
      <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
    </policyEntry>`,
  )
  .join('');

/** Classic 5 turns a connection's flow control off while it sends an advisory, and two at once can leave it off for good. */
export const NO_ADVISORIES = { advisorySupport: false };

export const FILLER = 'filler'.padEnd(30_000);

/** Resolves once a send has found the queue full. ActiveMQ logs that at once, but only every 30 s for each queue. */
export const sendIsWaitingAt = (broker, queue) => broker.waitForLog(`reached on queue://${queue},`);

/** A TCP relay that passes on each chunk, in order, once what `delayOf` returns for it has resolved. */
export function startDelayingRelay(port, delayOf) {
  const relay = (source, sink) => {
    let passed = Promise.resolve();
    source.setNoDelay().on('error', () => {});
    source.on('close', () => passed.then(() => sink.end()));
    source.on('data', (chunk) => {
      passed = Promise.all([passed, delayOf(chunk)]).then(() => void sink.write(chunk));
    });
  };
  return owned(
    startListener((client) => {
      const server = connect({ host: '127.0.0.1', port });
      relay(client, server);
      relay(server, client);
    }),
  );
}

/** The broker, as seen from this many ms of round trip away. */
export const atDistance = (broker, roundTrip) => startDelayingRelay(broker.port, () => sleep(roundTrip / 2));
