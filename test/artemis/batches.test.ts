import { setTimeout as sleep } from 'node:timers/promises';
import { TransactionOperation } from '@steadywire/openwire';
import { deferred } from '@steadywire/transports';
import { expect, it } from 'vitest';
import { browse, describeWithArtemis, failureOf, numbered, sharedArtemis, uniqueName } from '../support/vitest.ts';
import { fill, open, openProxied, take } from './support.ts';

const ROOM = 400;

const outcomeOf = (send) =>
  send.then(
    () => 'confirmed',
    ({ code, outcome }) => `${code} ${outcome}`,
  );

describeWithArtemis('batches of sends to Artemis', () => {
  const broker = sharedArtemis({
    persistent: false,
    addressSettings: {
      'block.#': { 'max-size-messages': ROOM, 'address-full-policy': 'BLOCK' },
      'fail.#': { 'max-size-bytes': '4M', 'address-full-policy': 'FAIL' },
      'missing.#': { 'auto-create-queues': false, 'auto-create-addresses': false },
    },
  });

  it('keeps the order of a batch that meets a full address, and gets room before its end', async () => {
    for (const queue of numbered(3).map(() => `block.${uniqueName()}`)) {
      const [{ client, proxy }, reader] = [await openProxied(broker), await open(broker.uri)];
      const texts = numbered(ROOM + 300);
      await fill(reader, queue, texts.slice(0, ROOM));
      const isHalfway = deferred();
      let passed = 0;
      // The last hundred trickle in while the broker releases those that it has set aside.
      proxy.onFrame(async ({ decode }) => {
        if (decode().kind !== 'Message' || ++passed <= 200 || passed > 300) return;
        isHalfway.resolve();
        await sleep(1);
      });
      const sent = fill(client, queue, texts.slice(ROOM));
      await isHalfway.promise;
      expect(await take(reader, queue, texts.length)).toEqual(texts);
      await sent;
    }
  });

  it('commits no batch that follows one whose commit is refused', async () => {
    const [{ client, proxy }, queue, texts] = [await openProxied(broker), uniqueName(), numbered(10)];
    let followers: Promise<void> | undefined;
    proxy.onFrame(({ decode }) => {
      if (decode().kind === 'Message') followers ??= fill(client, queue, texts.slice(5));
    });
    // The broker takes the missing member first, and so says nothing until the commit.
    const doomed = failureOf(client.send('topic://missing.3,queue://open.33', 'x'));
    await fill(client, queue, texts.slice(0, 5));
    await followers;
    expect(await browse(client, queue)).toEqual(texts);
    expect(await doomed).toMatchObject({ code: 'INVALID_DESTINATION' });
  });

  // At a lost connection, Artemis can skip a command and still run later ones. 2.40 then stores their messages at once.
  it('stores nothing of a transaction whose beginning the broker skips', async () => {
    const [{ client, proxy }, queue] = [await openProxied(broker), uniqueName()];
    const hasSkipped = deferred();
    proxy.onFrame(({ decode }) => {
      const { kind, type } = decode();
      if (kind !== 'TransactionInfo') return 'forward';
      if (type === TransactionOperation.begin) hasSkipped.resolve();
      return 'drop';
    });
    const sending = failureOf(client.transaction((tx) => fill(tx, queue, numbered(3))));
    await hasSkipped.promise;
    // Its response follows whatever was written behind the beginning.
    await client.send(uniqueName(), 'behind');
    expect(await browse(await open(broker.uri), queue)).toEqual([]);
    await client.close({ timeout: 0 });
    await sending;
  });

  it('rejects a composite send whichever member refuses it', async () => {
    const client = await open(broker.uri);
    // The broker takes the members in the order of their hashes.
    const composites = numbered(8).map((number) => `topic://missing.${number},queue://open.${number * 11}`);
    const outcomes = await Promise.all(composites.map((composite) => outcomeOf(client.send(composite, 'x'))));
    expect(outcomes).toEqual(composites.map(() => 'INVALID_DESTINATION unknown'));
  });

  it('reports a message that cannot be encoded as not sent, alone or in a batch', async () => {
    const [client, queue] = [await open(`${broker.uri}?wireFormat.maxFrameSize=10000`), uniqueName()];
    const send = (text) => outcomeOf(client.send(queue, text));
    const huge = 'x'.repeat(20_000);
    expect(await send(huge)).toBe('MESSAGE_TOO_LARGE not-sent');
    const outcomes = await Promise.all(['a', huge, 'b'].map(send));
    expect(outcomes).toEqual(['confirmed', 'MESSAGE_TOO_LARGE not-sent', 'confirmed']);
    expect(await browse(client, queue)).toEqual(['a', 'b']);
  });

  it('leaves room for other clients while a burst that is larger than the address waits for its commit', async () => {
    const [{ client, proxy }, other] = [await openProxied(broker), await open(broker.uri)];
    const [queue, isWritten, mayEnd] = [`fail.${uniqueName()}`, deferred(), deferred()];
    proxy.onFrame(async ({ decode }) => {
      const { kind, type } = decode();
      const endsBatch = kind === 'RemoveInfo' || (kind === 'TransactionInfo' && type !== TransactionOperation.begin);
      if (!endsBatch) return;
      isWritten.resolve();
      await mayEnd.promise;
    });
    const burst = Promise.allSettled(numbered(600).map(() => client.send(queue, Buffer.alloc(10_000))));
    await isWritten.promise;
    const outcome = await outcomeOf(other.send(queue, 'x'));
    mayEnd.resolve();
    await burst;
    expect(outcome).toBe('confirmed');
  });
});
