import { spawnSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { TransactionOperation } from '@steadywire/openwire';
import { deferred } from '@steadywire/transports';
import { expect, it } from 'vitest';
import {
  browse,
  describeWithArtemis,
  next,
  numbered,
  owned,
  scratchDirectory,
  sharedArtemis,
  startArtemis,
  uniqueName,
} from '../support/vitest.ts';
import { fill, open, openProxied, take } from './support.ts';

const ROOM = 10;
/** After each sync, the journal rests for this long. The pauses below aim at that time, and no result depends on them. */
const slowJournal = (milliseconds) => `<journal-buffer-timeout>${milliseconds * 1e6}</journal-buffer-timeout>`;
/** Consuming these makes room at once, with no sync. */
const addFillers = (client, queue, count) =>
  fill(client, queue, numbered(count), { persistent: false, properties: { filler: true } });
const takeFillers = (client, queue, count) => take(client, queue, count, { selector: 'filler = true' });

const UNSHARE = ['unshare', ...(process.getuid?.() === 0 ? [] : ['--map-root-user']), '--mount'];
/** Runs what follows with a disk of 20 MB at `folder`, which only that process has. */
const withSmallDisk = (folder) => [
  ...UNSHARE,
  ...['sh', '-c', 'mkdir -p "$0" && mount -t tmpfs -o size=20m none "$0" && exec "$@"', folder],
];

function canMount() {
  const [command, ...args] = withSmallDisk(scratchDirectory());
  return spawnSync(command, [...args, 'true']).status === 0;
}

describeWithArtemis('a full address whose journal is slow', () => {
  const broker = sharedArtemis({
    xml: slowJournal(800),
    addressSettings: { 'block.#': { 'max-size-messages': ROOM, 'address-full-policy': 'BLOCK' } },
  });

  it('does not store a resent batch twice when it gets room before its first commit is stored', async () => {
    const [{ client, proxy }, reader] = [await openProxied(broker), await open(broker.uri)];
    const queue = `block.${uniqueName()}`;
    await addFillers(reader, queue, ROOM - 2);
    proxy.onFrame(({ decode }) => {
      const { kind, type } = decode();
      if (kind !== 'TransactionInfo' || type !== TransactionOperation.commit) return;
      proxy.onFrame(undefined);
      void sleep(20).then(() => proxy.cut());
    });
    const resumed = next(client, 'resumed');
    const sent = fill(client, queue, ['a', 'b']);
    await resumed;
    await sleep(100);
    await takeFillers(reader, queue, ROOM - 2);
    await sent;
    expect(await browse(reader, queue)).toEqual(['a', 'b']);
  });

  it('keeps a send that gets room just as the broker is asked about it, when killed at its confirmation', async () => {
    const [{ client, proxy }, reader] = [await openProxied(broker), await open(broker.uri)];
    const [queue, isAsking, hasRoom] = [`block.${uniqueName()}`, deferred(), deferred()];
    await addFillers(reader, queue, ROOM);
    proxy.onFrame(async ({ decode }) => {
      const { kind, responseRequired } = decode();
      if (kind !== 'Message' || !responseRequired) return;
      isAsking.resolve();
      await hasRoom.promise;
    });
    const sent = client.send(queue, 'kept');
    await isAsking.promise;
    await takeFillers(reader, queue, ROOM);
    await sleep(50);
    hasRoom.resolve();
    await sent;
    await broker.restart();
    expect(await browse(await open(broker.uri), queue)).toEqual(['kept']);
  });
});

describeWithArtemis('a disk that was full', () => {
  it.runIf(canMount())('keeps the paged sends that waited, when killed at a confirmation', async () => {
    const dataDir = scratchDirectory();
    const small = `${dataDir}/large-messages`;
    const xml = `${slowJournal(500)}<page-sync-timeout>50000000</page-sync-timeout>
      <min-disk-free>10M</min-disk-free><disk-scan-period>50</disk-scan-period>`;
    const addressSettings = { paged: { 'max-size-bytes': '50K', 'page-size-bytes': '10K' } };
    const broker = await owned(startArtemis({ dataDir, xml, addressSettings, wrap: withSmallDisk(small) }));
    const [other, ...senders] = await Promise.all(
      numbered(4).map(() => open(`failover:(${broker.uri})?maxReconnectDelay=50`)),
    );
    // It goes on paging once the large one is gone. Artemis would release nothing at an address that is over its size.
    await fill(other, 'paged', ['x'.repeat(30_000), 'first', 'second']);
    await (await other.receive('paged')).ack();
    const ballast = `/proc/${broker.pid}/root${small}/ballast`;
    writeFileSync(ballast, Buffer.alloc(15 * 2 ** 20));
    await broker.waitForLog('AMQ224128');
    let killed: Promise<unknown> | undefined;
    const sends = senders.map(async (client, index) => {
      await client.send('paged', String(index));
      killed ??= broker.kill();
    });
    // Its sync comes first, so that the journal rests when the pages are done.
    const unpaged = other.send('unpaged', 'x');
    await broker.waitForLog(/AMQ222212.*'paged'/);
    await sleep(50);
    rmSync(ballast);
    await Promise.race(sends);
    await killed;
    await broker.start();
    await Promise.all([unpaged, ...sends]);
    expect(await browse(await open(broker.uri), 'paged')).toEqual(expect.arrayContaining(['0', '1', '2']));
  });
});
