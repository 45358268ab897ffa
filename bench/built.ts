import { pathToFileURL } from 'node:url';

/** The package as users get it, from dist/. Imported by name, it would be the source. npm runs scripts in the root. */
export const built: typeof import('steadywire') = await import(pathToFileURL('dist/index.js').href);
