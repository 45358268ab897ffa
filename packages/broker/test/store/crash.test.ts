import { rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { owned, runScript, scratchDirectory } from '../../../../test/support/vitest.ts';
import { add, bodiesOf, open, STORE_MODULE } from './support.ts';

// Each write adds number n and removes number n - 20, unless that is a multiple of 25, which lingers.
const writer = (directory) => `
  import { writeSync } from 'node:fs';
  import { openStore } from ${STORE_MODULE};
  const store = await openStore({ directory: ${JSON.stringify(directory)}, segmentBytes: 4096 });
  const held = new Map([...store.messages()].map((message) => [parseInt(store.read(message)), message]));
  let next = Math.max(0, store.highestSequence('p')) + 1;
  for (let lane = 0; lane < 5; lane++) (async () => {
    for (let count = 0; count < 2000; count++) {
      const n = next++;
      const bytes = Buffer.from(String(n).padEnd(300, '.'));
      const message = { bytes, owners: ['q'], priority: 4, expiresAt: 0, deliverAt: 0, producer: { id: 'p', sequence: n } };
      const removal = n > 20 && (n - 20) % 25 ? [{ type: 'remove', message: held.get(n - 20), owner: 'q' }] : [];
      held.set(n, (await store.write([{ type: 'add', message }, ...removal]))[0]);
      writeSync(1, n + '\\n');
    }
  })();`;

it('loses nothing confirmed, and splits no write, when its process is killed', async () => {
  const directory = scratchDirectory();
  for (const confirmations of fc.sample(fc.integer({ min: 1, max: 300 }), { seed: 7, numRuns: 12 })) {
    const child = owned(runScript(writer(directory)));
    await child.waitForLines(confirmations);
    const { lines } = await child.kill();
    const store = await open(directory);
    const last = store.highestSequence('p');
    expect(last).toBeGreaterThanOrEqual(Number(lines.at(-1)));
    const expected = Array.from({ length: last }, (_, index) => index + 1).filter((n) => n > last - 20 || n % 25 === 0);
    expect(bodiesOf(store)).toEqual(expected.map((n) => String(n).padEnd(300, '.')));
    await store.close();
  }
});

describe("a directory's lock", () => {
  /** Opens a store that has to wait, and resolves once it is waiting. */
  function standBy(directory, options) {
    return new Promise((resolve, reject) => {
      const opening = open(directory, { ...options, onStandby: () => resolve({ opening }) });
      opening.then(() => reject(new Error('The lock was free')), reject);
    });
  }

  it('stays with a frozen holder, and passes on when it dies', async () => {
    const directory = scratchDirectory();
    const holder = owned(
      runScript(`
        import { openStore } from ${STORE_MODULE};
        globalThis.store = await openStore({ directory: ${JSON.stringify(directory)} });
        console.log('held');
        process.stdin.resume();`),
    );
    await holder.waitForLine('held');
    holder.process.kill('SIGSTOP');
    const { opening } = await standBy(directory);
    await holder.kill();
    expect(await (await opening).write([add('mine')])).toHaveLength(1);
  });

  it('passes on within one process, with all that was written during the wait', async () => {
    const directory = scratchDirectory();
    const first = await open(directory);
    const { opening } = await standBy(directory);
    await first.write([add('meanwhile')]);
    await first.close();
    expect(bodiesOf(await opening)).toEqual(['meanwhile']);
  });

  it.each(['writes', 'closes'])('is lost with its file, so a former holder that %s harms nothing', async (deed) => {
    const directory = scratchDirectory();
    const first = await open(directory);
    await first.write([add('one')]);
    const { opening } = await standBy(directory);
    rmSync(join(directory, 'journal.lock'));
    const second = await open(directory);
    await second.write([add('two')]);
    if (deed === 'writes') await expect(first.write([add('late')])).rejects.toThrow(/journal\.lock was deleted/);
    await first.close();
    await second.write([add('three')]);
    await second.close();
    expect(bodiesOf(await opening)).toEqual(['one', 'two', 'three']);
  });

  it('need not be waited for', async () => {
    const directory = scratchDirectory();
    await open(directory);
    const controller = new AbortController();
    const { opening } = await standBy(directory, { signal: controller.signal });
    controller.abort();
    await expect(opening).rejects.toMatchObject({ code: 'ABORTED' });
    const onStandby = vi.fn().mockImplementation(() => {
      throw new Error('it is taken');
    });
    await expect(open(directory, { onStandby })).rejects.toThrow('it is taken');
  });
});
