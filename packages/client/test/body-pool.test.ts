import { expect, it } from 'vitest';
import { BodyPool } from '../src/producing/body-pool.ts';

it('lends a block to one copy at a time, and again once it is recycled', () => {
  const pool = new BodyPool();
  const [first, second] = [pool.copy(Buffer.alloc(100_000, 1)), pool.copy(Buffer.alloc(100_000, 2))];
  expect(second.buffer).not.toBe(first.buffer);
  pool.recycle(first);

  const third = pool.copy(new Uint8Array(99_000).fill(3));
  expect(third.buffer).toBe(first.buffer);
  expect(third.equals(Buffer.alloc(99_000, 3))).toBe(true);
  expect(pool.copy(Buffer.alloc(99_000)).buffer).not.toBe(first.buffer);
});

it('keeps at most 64 MiB', () => {
  const pool = new BodyPool();
  const body = Buffer.alloc(30 * 2 ** 20);
  const copies = [1, 2, 3].map(() => pool.copy(body));
  for (const copy of copies) pool.recycle(copy);
  const reused = copies
    .map(() => pool.copy(body))
    .filter(({ buffer }) => copies.some((copy) => copy.buffer === buffer));
  expect(reused).toHaveLength(1);
});

it('leaves small bodies, and those that are not bytes, alone', () => {
  const pool = new BodyPool();
  expect([Buffer.alloc(1024), 'x'.repeat(1e5), null].map((body) => pool.copy(body))).toEqual(Array(3).fill(undefined));
});
