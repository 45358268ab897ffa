/** The package as users get it, from dist/. Imported by name, it would be the source. */
export const built: typeof import('steadywire') = await import(new URL('../dist/index.js', import.meta.url).href);
