import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { open } from '../client/helpers.ts';
import {
  asJson,
  type DatabaseProxy,
  describeWithPostgres,
  numbers,
  owned,
  shared,
  startActiveMq,
  startDatabaseProxy,
  startPostgres,
  subscribe,
  uniqueName,
  until,
} from '../support/vitest.ts';
import {
  atDistance,
  DEFAULT,
  drainDurable,
  drainJson,
  loseNextConfirmation,
  MODES,
  openObserver,
  openSender,
  startDelayingRelay,
  TRANSACTION,
  WAYS,
} from './helpers.ts';

/** The broker's INSERT of a message with this property can be told from the others. */
const MARKED = { properties: { mark: 'marked-insert' } };
const isMarked = (bytes) => bytes.includes(MARKED.properties.mark);

/** A subscriber then reads from the database, as it does while it catches up on a backlog. */
const UNCACHED_TOPICS = `<policyEntry topic=">" useCache="false">
  <pendingDurableSubscriberPolicy><storeDurableSubscriberCursor useCache="false"/></pendingDurableSubscriberPolicy>
</policyEntry>`;

describeWithPostgres('the JDBC store', () => {
  const postgres = shared(startPostgres);

  describe.each([{ enableAudit: false }, { enableAudit: true }])('with enableAudit $enableAudit', ({ enableAudit }) => {
    let onQuery: DatabaseProxy['onQuery'];
    const database = shared(async () =>
      Object.assign(await startDatabaseProxy(await postgres.createDatabase()), {
        onQuery: (bytes) => onQuery?.(bytes),
      }),
    );
    const broker = shared(() => startActiveMq({ jdbc: database, storeAttributes: { enableAudit } }));

    const errors = [
      // The audit notes an id before the INSERT, and keeps it if that fails. It then drops the resend, and confirms it.
      { when: 'before an INSERT', verdicts: ['cut'] },
      // The row is stored, and so raises the producer's sequence. But the queue learns of it only at a restart.
      { when: 'after an INSERT', verdicts: ['cutReply'] },
      { when: 'after the next statement', verdicts: [undefined, 'cutReply'] },
    ];
    const cases = errors.flatMap((error) => WAYS.map((way) => ({ ...error, way, name: way.name })));

    it.each(cases)('has every confirmed send after an error $when, with $name', async ({ verdicts, way }) => {
      const [{ mq }, queue] = [await openSender(broker, way), uniqueName('error')];
      const left = [...verdicts];
      onQuery = (bytes) => (isMarked(bytes) || left.length < verdicts.length ? left.shift() : undefined);
      const send = (bodies) => way.send(mq, queue, bodies, (index) => (bodies[index] === 10 ? MARKED : {}));
      const groups = way === TRANSACTION ? [numbers(20)] : numbers(20).map((number) => [number]);
      const confirmed = await Promise.all(
        groups.map((bodies) =>
          send(bodies).then(
            () => bodies,
            () => [],
          ),
        ),
      );
      await send([20]);

      expect(left).toEqual([]);
      const stored = await drainJson(await openObserver(broker), queue);
      expect(stored).toEqual(expect.arrayContaining([...confirmed.flat(), 20]));
      expect(stored).toEqual(numbers(21).filter((number) => stored.includes(number)));
    });
  });

  describe('under a durable subscriber that reads from the database', () => {
    async function startBroker(delayOf = () => {}) {
      const { name, port } = await postgres.createDatabase();
      const relay = await startDelayingRelay(port, delayOf);
      return owned(startActiveMq({ jdbc: { name, port: relay.port }, policies: UNCACHED_TOPICS }));
    }

    // A transaction's rows are numbered before they can be seen, and the subscriber never looks behind the last that it read.
    it('skips no default send that the database is slow to take, beside another publisher, near or far', async () => {
      let [isHeld, isReleased] = [false, false];
      const broker = await startBroker((bytes) => {
        if (!isMarked(bytes) || isHeld) return undefined;
        isHeld = true;
        return until(() => isReleased);
      });
      const other = await open(broker, '', { groupCommit: false });

      for (const address of [broker, await atDistance(broker, 20)]) {
        [isHeld, isReleased] = [false, false];
        const [{ mq }, topic] = [await openSender(address, DEFAULT), `topic://${uniqueName()}`];
        const subscriber = await open(broker, '', { clientId: uniqueName(), groupCommit: false });
        await drainDurable(subscriber, topic);
        const burst = DEFAULT.send(mq, topic, numbers(20), (index) => (index === 15 ? MARKED : {}));
        await until(() => isHeld);

        const single = other.send(topic, 20);
        const reading = single.then(() => subscribe(subscriber, topic, { durable: 'subscription' }, asJson));
        // Behind a plain send, the other publisher waits for the topic's lock. No sign of that reaches a client.
        await Promise.race([reading.then(({ bodies }) => until(() => isReleased || bodies.includes(20))), sleep(500)]);
        isReleased = true;
        const [{ bodies }] = await Promise.all([reading, burst]);
        await other.send(topic, 21);

        await until(() => bodies.includes(21));
        expect(bodies.toSorted((a, b) => a - b)).toEqual(numbers(22));
      }
    });

    // The cursor acknowledges a duplicate, and this store takes that to cover every earlier message too.
    it('skips nothing that was sent twice because its confirmation was lost, in either mode', async () => {
      const broker = await startBroker();
      for (const mode of MODES) {
        const [sender, topic] = [await openSender(broker, mode), `topic://${uniqueName()}`];
        const subscriber = await open(broker, '', { clientId: uniqueName(), groupCommit: false });
        await drainDurable(subscriber, topic);
        await mode.send(sender.mq, topic, numbers(5));
        loseNextConfirmation(sender);
        await mode.send(sender.mq, topic, numbers(5, 5));

        expect(sender.mq.status.counters.interruptions).toBe(1);
        expect(await drainDurable(subscriber, topic), mode.name).toEqual(numbers(10));
      }
    });
  });
});
