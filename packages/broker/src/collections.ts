/** The value under a key, which is made and kept if there is none. */
export function getOrAdd<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  let value = map.get(key);
  if (value === undefined) {
    value = make();
    map.set(key, value);
  }
  return value;
}

/** Deletes the half of the entries that were added first. */
export function forgetOlderHalf<K>(entries: Map<K, unknown> | Set<K>): void {
  for (const key of [...entries.keys()].slice(0, entries.size / 2)) entries.delete(key);
}
