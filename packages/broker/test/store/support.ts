import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { openStore } from '../../src/store/index.ts';

/** The store's source, for child processes to import. */
export const STORE_MODULE = JSON.stringify(new URL('../../src/store/index.ts', import.meta.url).href);

/** Opens a store that is closed when the test ends. */
export async function open(directory, options = {}) {
  const store = await openStore({ directory, ...options });
  onTestFinished(() => store.close());
  return store;
}

export function add(body, fields = {}) {
  const message = { bytes: Buffer.from(body), owners: ['q'], priority: 4, expiresAt: 0, deliverAt: 0, ...fields };
  return { type: 'add', message };
}

export const remove = (message, owner = 'q') => ({ type: 'remove', message, owner });
export const declare = (owner, text) => ({ type: 'declare', owner, bytes: Buffer.from(text) });
export const drop = (owner) => ({ type: 'drop', owner });

export const bodiesOf = (store) => [...store.messages()].map((message) => store.read(message).toString());

/** All that a store holds, as plain data. */
export function contentsOf(store) {
  return {
    bytes: store.bytes,
    declared: Object.fromEntries([...store.declared].map(([owner, bytes]) => [owner, Buffer.from(bytes).toString()])),
    messages: [...store.messages()].map((message) => {
      const { id, owners, priority, expiresAt, deliverAt } = message;
      return { id, owners, priority, expiresAt, deliverAt, body: store.read(message).toString() };
    }),
  };
}

export function journalFiles(directory) {
  const names = readdirSync(directory).filter((name) => name.endsWith('.journal'));
  return names.sort().map((name) => join(directory, name));
}

export const journalBytes = (directory) => journalFiles(directory).reduce((sum, path) => sum + statSync(path).size, 0);

/** Every file's content by its name. */
export function snapshot(directory) {
  return Object.fromEntries(
    readdirSync(directory).map((name) => [name, readFileSync(join(directory, name), 'latin1')]),
  );
}
