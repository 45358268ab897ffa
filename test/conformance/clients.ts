// The two clients behind one small interface, so that a case is written once for both.
import { connect } from 'steadywire';
import { owned, testCertificates, typed } from '../support/vitest.ts';

const PATIENCE = 20_000;

const mapValues = (record, change) =>
  Object.fromEntries(Object.entries(record ?? {}).map(([name, value]) => [name, change(value)]));

/** `next` gives `{ text, ack, ...headers }`. `texts` takes and acknowledges so many messages. */
function subscription(next, close) {
  async function texts(count) {
    const found = [];
    while (found.length < count) {
      const message = await next(PATIENCE);
      if (!message) break;
      await message.ack();
      found.push(message.text);
    }
    return found;
  }
  return { next: (timeout = PATIENCE) => next(timeout), texts, close };
}

function toJava(value) {
  if (typeof value !== 'number') return typed(typeof value, value);
  return typed(Number.isInteger(value) ? 'int' : 'double', value);
}

/** How Classic's Java client is asked for what JMS has no words for. */
const CLASSIC_JMS = {
  url: (uri) => `${uri}?jms.alwaysSyncSend=true`,
  urlWithoutRedelivery: (uri) => `${uri}?jms.redeliveryPolicy.maximumRedeliveries=0`,
  delay: (delay) => ({ AMQ_SCHEDULED_DELAY: toJava(delay) }),
};

/** `jms.urlWithoutPrefetch` is for a client whose prefetch belongs to the connection. */
export async function connectJava(peer, uri, login, jms = CLASSIC_JMS) {
  const connection = await peer.connect(jms.url(uri), login);
  const session = await connection.session();
  const describe = (message, own) =>
    message && {
      ...message,
      text: message.body.value,
      properties: mapValues(message.properties, ({ value }) => value),
      ack: () => own.acknowledge(message),
    };
  const sendIn = (own, destination, text, { delay, properties, ...options } = {}) =>
    own.send(destination, text, {
      ...options,
      properties: { ...mapValues(properties, toJava), ...(delay && jms.delay(delay)) },
    });
  return {
    send: (...args) => sendIn(session, ...args),
    async subscribe(destination, { prefetch, exclusive, priority, ...options } = {}) {
      const isApart = prefetch === 0 && jms.urlWithoutPrefetch;
      const link = isApart ? await owned(peer.connect(jms.urlWithoutPrefetch(uri), login)) : connection;
      const own = await link.session('individual');
      const query = Object.entries({ prefetchSize: prefetch, exclusive, priority })
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => `consumer.${name}=${value}`);
      const consumer = await own.consumer([destination, query.join('&')].filter(Boolean).join('?'), options);
      return subscription(
        async (timeout) => describe(await consumer.receive(timeout), own),
        () => own.close(),
      );
    },
    browse: async (queue, selector) => (await session.browse(queue, selector)).map(({ body }) => body.value),
    async transact(end, { from, sends }, meanwhile) {
      const own = await connection.session('transacted');
      if (from) await (await own.consumer(`${from}?consumer.prefetchSize=0`)).receive();
      for (const [destination, text] of sends) await sendIn(own, destination, text);
      await meanwhile?.();
      await own[end]();
      await own.close();
    },
    async reject(queue) {
      await using strict = await peer.connect(jms.urlWithoutRedelivery(uri), login);
      const own = await strict.session('transacted');
      await (await own.consumer(queue)).receive();
      await own.rollback();
    },
    unsubscribe: (name) => session.unsubscribe(name),
    createTemporary: (kind) => session.createTemporary(kind),
    close: () => connection.close(),
    [Symbol.asyncDispose]: () => connection[Symbol.asyncDispose](),
  };
}

const HEADERS =
  'id destination replyTo persistent priority correlationId type groupId userId redelivered deliveryCount';

export async function connectOurs(_, uri, login) {
  const mq = await connect(uri, {
    ...login,
    tls: uri.startsWith('ssl') ? { ca: testCertificates().ca.cert } : undefined,
  });
  mq.on('error', () => {});
  const describe = (message) => ({
    ...Object.fromEntries(HEADERS.split(' ').map((name) => [name, message[name]])),
    text: message.hasBody ? message.text() : undefined,
    properties: message.properties,
    ack: () => message.ack(),
  });
  return {
    send: async (...args) => (await mq.send(...args)).id,
    async subscribe(destination, options) {
      const stream = mq.messages(destination, options);
      await stream.ready;
      const iterator = stream[Symbol.asyncIterator]();
      const next = () => iterator.next().then(({ value }) => value && describe(value));
      return subscription(next, () => iterator.return());
    },
    async browse(queue, selector) {
      const texts = [];
      for await (const message of mq.browse(queue, { selector })) texts.push(message.text());
      return texts;
    },
    async transact(end, { from, sends }, meanwhile) {
      const rollback = new Error('roll back');
      const options = { prefetch: 0, redelivery: { initialRedeliveryDelay: 0 } };
      const stream = from && mq.messages(from, options);
      const taken = stream && (await stream[Symbol.asyncIterator]().next()).value;
      const work = async (transaction) => {
        if (taken) await transaction.ack(taken);
        for (const [destination, text] of sends) await transaction.send(destination, text);
        await meanwhile?.();
        if (end === 'rollback') throw rollback;
      };
      await mq.transaction(work).catch((error) => {
        if (error !== rollback) throw error;
      });
      await stream?.close();
    },
    async reject(queue) {
      const message = await mq.receive(queue, { redelivery: { maximumRedeliveries: 0 } });
      await message.nack();
    },
    unsubscribe: (name) => mq.unsubscribe(name),
    createTemporary: async (kind) => (await mq.createTemporary(kind)).name,
    close: () => mq.close(),
    [Symbol.asyncDispose]: () => mq.close({ timeout: 0 }),
  };
}

export const CLIENTS = { Java: connectJava, Steadywire: connectOurs };
