// What a message does not reach is shown by a later message that does, never by waiting.
import { expect, it, vi } from 'vitest';
import { uniqueName } from '../support/index.ts';
import { CLASSIC } from './traits.ts';

export async function sendEach(client, destination, texts, options) {
  for (const text of texts) await client.send(destination, text, options);
}

export function routingCases(open, traits = CLASSIC) {
  it('keeps a queue in order, with its headers and properties', async () => {
    const [client, queue] = [await open(), uniqueName('order')];
    const headers = { correlationId: 'c-1', type: 'order', priority: 7, replyTo: 'queue://replies' };
    const id = await client.send(queue, 'a', { ...headers, properties: { region: 'eu', size: 3, rush: true } });
    await sendEach(client, queue, ['b', 'c']);
    const consumer = await client.subscribe(queue);
    expect(await consumer.next()).toMatchObject({
      ...headers,
      id,
      text: 'a',
      destination: `queue://${queue}`,
      persistent: true,
      redelivered: false,
      properties: { region: 'eu', size: 3, rush: true },
    });
    expect(await consumer.texts(2)).toEqual(['b', 'c']);
  });

  it('gives a topic message to each present subscriber, and none to a later one', async () => {
    const [client, topic] = [await open(), `topic://${uniqueName('news')}`];
    const early = await client.subscribe(topic);
    await client.send(topic, 'a');
    const late = await client.subscribe(topic);
    await client.send(topic, 'b', { persistent: false });
    expect([await early.texts(2), await late.texts(1)]).toEqual([['a', 'b'], ['b']]);
  });

  it("keeps a connection's own messages from a noLocal subscriber", async () => {
    const [own, other, topic] = [await open(), await open(), `topic://${uniqueName('local')}`];
    const subscriber = await own.subscribe(topic, { noLocal: true });
    await own.send(topic, 'own');
    await other.send(topic, 'other');
    expect(await subscriber.texts(1)).toEqual(['other']);
  });

  it('collects for a durable subscription until it is changed or removed', async () => {
    const [client, topic] = [await open({ clientId: uniqueName('id') }), `topic://${uniqueName('durable')}`];
    const visit = async (options, count) => {
      const subscriber = await client.subscribe(topic, { durable: 'mine', ...options });
      await client.send(topic, 'now', { properties: { kept: true } });
      return subscriber.texts(count).finally(subscriber.close);
    };
    await visit({}, 1);
    await client.send(topic, 'while away');
    expect(await visit({}, 2)).toEqual(['while away', 'now']);
    await client.send(topic, 'before the change', { properties: { kept: true } });
    expect(await visit({ selector: 'kept' }, 1)).toEqual(['now']);
    await client.send(topic, 'before the removal', { properties: { kept: true } });
    await client.unsubscribe('mine');
    await expect(client.unsubscribe('mine')).rejects.toThrow(/InvalidDestinationException/);
    expect(await visit({ selector: 'kept' }, 1)).toEqual(['now']);
  });

  it('refuses a client id that is in use', async () => {
    const clientId = uniqueName('id');
    await open({ clientId });
    await expect(open({ clientId })).rejects.toThrow(traits.refusals.clientId);
  });

  it.each(['queue', 'topic'])('answers a request through a temporary %s', async (kind) => {
    const [asker, service, queue] = [await open(), await open(), uniqueName('service')];
    const replyTo = await asker.createTemporary(kind);
    const answers = await asker.subscribe(replyTo);
    await asker.send(queue, 'ping', { replyTo });
    const request = await (await service.subscribe(queue)).next();
    await service.send(request.replyTo, 'pong');
    expect(await answers.texts(1)).toEqual(['pong']);
  });

  it('removes a temporary queue with its connection', async () => {
    const [owner, other] = [await open(), await open()];
    const temporary = await owner.createTemporary('queue');
    await owner.close();
    await expect(other.send(temporary, 'late')).rejects.toThrow(/deleted Destination|DestinationDoesNotExistException/);
  });

  it.each(['queue', 'topic'])('matches %s wildcards by whole words', async (kind) => {
    const [client, root] = [await open(), `${kind}://${uniqueName('wild')}`];
    const [one, rest] = [await client.subscribe(`${root}.one.*`), await client.subscribe(`${root}.rest.>`)];
    for (const name of ['one', 'one.a.b', 'ones.a', 'one.a', 'rests', 'rest', 'rest.a.b']) {
      await client.send(`${root}.${name}`, name);
    }
    expect([await one.texts(1), (await rest.texts(2)).sort()]).toEqual([['one.a'], ['rest', 'rest.a.b']]);
  });

  it('copies a composite send to each member', async () => {
    const [client, name] = [await open(), uniqueName('composite')];
    const subscriber = await client.subscribe(`topic://${name}`);
    await client.send(`${name}.a,${name}.b,topic://${name}`, 'x');
    expect(await subscriber.next()).toMatchObject({ text: 'x', destination: `topic://${name}` });
    expect([await client.browse(`${name}.a`), await client.browse(`${name}.b`)]).toEqual([['x'], ['x']]);
  });

  it('consumes from each member of a composite', async () => {
    const [client, name] = [await open(), uniqueName('composite')];
    for (const member of 'ab') await client.send(`${name}.${member}`, member);
    expect((await (await client.subscribe(`${name}.a,${name}.b`)).texts(2)).sort()).toEqual(['a', 'b']);
  });

  it("copies a virtual topic into its consumers' queues, present or away", async () => {
    const [client, name] = [await open(), `VirtualTopic.${uniqueName('events')}`];
    await (await client.subscribe(`Consumer.A.${name}`)).close();
    const [b, plain] = [await client.subscribe(`Consumer.B.${name}`), await client.subscribe(`topic://${name}`)];
    const wild = await client.subscribe(`Consumer.C.${name}.>`);
    await client.send(`topic://${name}`, 'x');
    await client.send(`topic://${name}.deep`, 'y');
    expect(await b.next()).toMatchObject({
      text: 'x',
      destination: traits.virtualDestination(`Consumer.B.${name}`, name),
    });
    expect([await plain.texts(1), await client.browse(`Consumer.A.${name}`)]).toEqual([['x'], ['x']]);
    expect(await wild.texts(2)).toEqual(['x', 'y']);
  });

  it('has the destinations that were declared in advance', async () => {
    const [client, text] = [await open(), uniqueName('declared')];
    await client.send('topic://VirtualTopic.declared', text);
    expect(await client.browse('Consumer.declared.VirtualTopic.declared')).toContain(text);
  });

  it('browses without taking, with or without a selector', async () => {
    const [client, queue] = [await open(), uniqueName('browse')];
    expect(await client.browse(queue)).toEqual([]);
    for (const n of [1, 2, 3]) await client.send(queue, `${n}`, { properties: { n } });
    expect(await client.browse(queue, 'n <> 2')).toEqual(['1', '3']);
    expect(await client.browse(queue)).toEqual(['1', '2', '3']);
  });

  it('selects by properties and headers, in three-valued logic', async () => {
    const [client, queue] = [await open(), uniqueName('select')];
    await client.send(queue, 'a', { properties: { n: 2, s: 'a_c' }, type: 'big', priority: 9 });
    await client.send(queue, 'b', { properties: { n: 7.5, s: 'abc' }, correlationId: 'k', groupId: 'g' });
    await client.send(queue, 'c');
    const expected = {
      'NOT (n > 5)': 'a',
      'n IS NULL': 'c',
      'n * 2 + 1 BETWEEN 10 AND 20': 'b',
      "s LIKE 'a!_%' ESCAPE '!'": 'a',
      "s NOT IN ('a_c', 'z')": 'b',
      "JMSType = 'big' AND JMSPriority > 8": 'a',
      "JMSCorrelationID = 'k' AND JMSXGroupID = 'g'": 'b',
      "JMSDeliveryMode = 'PERSISTENT' AND JMSTimestamp > 0": 'abc',
    };
    for (const [selector, texts] of Object.entries(expected)) {
      expect((await client.browse(queue, selector)).join(''), selector).toBe(texts);
    }
    await expect(client.subscribe(queue, { selector: 'n >' })).rejects.toThrow(/selector/i);
    expect(await (await client.subscribe(queue, { selector: 'n > 5' })).texts(1)).toEqual(['b']);
    expect(await (await client.subscribe(queue)).texts(2)).toEqual(['a', 'c']);
  });

  it('holds a delayed message back until it is due', async () => {
    const [client, queue] = [await open(), uniqueName('delay')];
    const consumer = await client.subscribe(queue);
    const start = Date.now();
    await client.send(queue, 'tomorrow', { delay: 86_400_000 });
    await client.send(queue, 'soon', { delay: 200 });
    const message = await consumer.next();
    expect(Date.now() - start).toBeGreaterThanOrEqual(200);
    expect(message).toMatchObject({ text: 'soon', ...traits.delayed });
  });

  it('repeats a scheduled message', async () => {
    const [client, queue] = [await open(), uniqueName('repeat')];
    await client.send(queue, 'tick', { properties: { AMQ_SCHEDULED_PERIOD: 10, AMQ_SCHEDULED_REPEAT: 1 } });
    await vi.waitFor(async () => expect(await client.browse(queue)).toEqual(['tick', 'tick']), 20_000);
  });
}
