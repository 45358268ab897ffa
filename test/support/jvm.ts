import { randomInt } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { ACTIVEMQ_VERSION, type ActiveMqVersion, activeMqJars } from './activemq-versions.ts';
import { cached } from './cache.ts';
import { Child, type ChildOptions } from './child.ts';
import { ROOT } from './scratch.ts';
import { runTool } from './tools.ts';

export interface JvmOptions {
  /** The full JIT and a large heap, for benchmarks. By default the JVM is tuned to start quickly. */
  fullJit?: boolean;
  /** Further flags, which win over the usual ones. */
  jvmFlags?: string[];
  /** Added to the JVM's environment. */
  env?: NodeJS.ProcessEnv;
  /** A command to put before `java`. It must become the JVM, as `strace -D` does, or signals will miss the JVM. */
  wrap?: string[];
}

/** Which libraries a Java program is compiled and run with. */
export interface Libraries {
  /** The line of ActiveMQ Classic. `ACTIVEMQ_VERSION` by default. */
  version?: ActiveMqVersion;
  /** Jars in place of ActiveMQ Classic's. */
  jars?: string[];
}

const QUICK_START = ['-Xmx768m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-XX:-UsePerfData'];
// Touched at the start, so that no run pays for the first use of the heap's pages.
const FULL_SPEED = ['-Xms2g', '-Xmx2g', '-XX:+AlwaysPreTouch'];

function jarsOf({ jars, version = ACTIVEMQ_VERSION }: Libraries): string[] {
  return jars ?? activeMqJars(version);
}

/** Runs a main class with its libraries, and `classes` if given, on the class path. The libraries log to stdout. */
export function runJava(
  mainClass: string,
  args: string[],
  options: JvmOptions & ChildOptions & Libraries & { classes?: string } = {},
): Child {
  const flags = [
    ...(options.fullJit ? FULL_SPEED : QUICK_START),
    '-Djava.net.preferIPv4Stack=true',
    // Left to itself, ActiveMQ seeds its ids by listening on every interface for 100 ms.
    '-Dactivemq.idgenerator.hostname=localhost',
    `-Dactivemq.idgenerator.localport=${randomInt(1, 2 ** 31)}`,
    // Apache's archive, as ACTIVEMQ_HOME, logs through log4j 2. The others log through log4j 1.
    `-Dlog4j.configuration=file:${join(ROOT, 'test/support/java/log4j.properties')}`,
    '-Dlog4j2.level=INFO',
    ...(options.jvmFlags ?? []),
  ];
  const classPath = [...jarsOf(options), options.classes].filter(Boolean).join(delimiter);
  const [command, ...rest] = [...(options.wrap ?? []), 'java', ...flags, '-cp', classPath, mainClass, ...args];
  return new Child(command as string, rest, options);
}

/**
 * Compiles one Java file, once for each content, and returns the folder of its classes.
 * The file may name either `javax.jms` or `jakarta.jms`: it gets the one that its libraries have.
 */
export function compileJava(file: string, libraries: Libraries = {}): string {
  const jars = jarsOf(libraries);
  const jms = jars.some((jar) => basename(jar).startsWith('jakarta.jms-api-3')) ? 'jakarta.jms' : 'javax.jms';
  const source = readFileSync(file, 'utf8').replace(/\b(javax|jakarta)\.jms\b/g, jms);
  return cached(basename(file, '.java'), [source, jars], (cwd) => {
    writeFileSync(join(cwd, basename(file)), source);
    const flags = [...QUICK_START.map((flag) => `-J${flag}`), '--release', '17', '-proc:none', '-encoding', 'UTF-8'];
    runTool('javac', [...flags, '-cp', jars.join(delimiter), basename(file)], { cwd });
  });
}
