import { readFileSync, writeFileSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { ACTIVEMQ_VERSION, activeMqJars } from './activemq-versions.ts';
import { cached } from './cache.ts';
import { ROOT } from './scratch.ts';
import { runTool } from './tools.ts';

/** Flags that trade a JVM's top speed for a quick start. */
export const QUICK_START = ['-Xmx768m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-XX:-UsePerfData'];

/** A file of the `java` folder beside this one. */
export function javaFile(name: string): string {
  return join(ROOT, 'test/support/java', name);
}

/**
 * Compiles Java files, once for each content, and returns the folder of their classes.
 * A file may name either `javax.jms` or `jakarta.jms`: it gets the one that the jars have.
 */
export function compileJava(files: string | string[], jars = activeMqJars(ACTIVEMQ_VERSION)): string {
  const jms = jars.some((jar) => basename(jar).startsWith('jakarta.jms-api-3')) ? 'jakarta.jms' : 'javax.jms';
  const sources = [files].flat().map((file) => ({
    name: basename(file),
    text: readFileSync(file, 'utf8').replace(/\b(javax|jakarta)\.jms\b/g, jms),
  }));
  return cached('classes', [sources, jars], (cwd) => {
    for (const { name, text } of sources) writeFileSync(join(cwd, name), text);
    const flags = [...QUICK_START.map((flag) => `-J${flag}`), '--release', '17', '-proc:none', '-encoding', 'UTF-8'];
    runTool('javac', [...flags, '-cp', jars.join(delimiter), ...sources.map(({ name }) => name)], { cwd });
  });
}
