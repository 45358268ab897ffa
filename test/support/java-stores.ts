import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Identity, STORE_PASSWORD } from './certificates.ts';
import { compileJava, javaFile } from './javac.ts';
import { runJava } from './jvm.ts';
import { scratchDirectory } from './scratch.ts';

/** A store for Java to write. `legacy` is PKCS#12 with the ciphers of Java 8. */
export interface StorePlan {
  type: 'JKS' | 'PKCS12' | 'JCEKS' | 'legacy';
  trusted?: Identity[];
  /** Their aliases are key0, key1 and so on. */
  keys?: Identity[];
  keyPassword?: string;
}

/** Has one JVM write all the stores, each with STORE_PASSWORD, and gives their files by name. */
export async function writeJavaStores<Name extends string>(
  plans: Record<Name, StorePlan>,
): Promise<Record<Name, { path: string; data: Buffer }>> {
  const folder = scratchDirectory();
  const files = (identities: Identity[] = []): string => identities.map(({ pkcs12File }) => pkcs12File).join();
  const args = Object.entries<StorePlan>(plans).flatMap(([name, { type, trusted, keys, keyPassword }]) => [
    ...[join(folder, name), type, keyPassword ?? STORE_PASSWORD],
    ...[files(trusted), files(keys)],
  ]);
  const classes = compileJava(javaFile('WriteStores.java'));
  const { code, stderr } = await runJava('WriteStores', [STORE_PASSWORD, ...args], { classes }).exited;
  if (code !== 0) throw new Error(stderr);
  const written = (path: string) => ({ path, data: readFileSync(path) });
  return Object.fromEntries(Object.keys(plans).map((name) => [name, written(join(folder, name))])) as never;
}
