import { randomInt } from 'node:crypto';
import { delimiter } from 'node:path';
import { ACTIVEMQ_VERSION, activeMqJars } from './activemq-versions.ts';
import { Child, type ChildOptions } from './child.ts';
import { classDataArchive } from './class-data.ts';
import { compileJava, javaFile, QUICK_START } from './javac.ts';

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

/** A broker and its Java client, ready to run. */
export interface Libraries {
  jars: string[];
  /** The folder of our own classes: the broker's launcher and the Java peer. */
  classes: string;
  /** A class-data sharing archive of the jars. */
  archive: string;
}

// Touched at the start, so that no run pays for the first use of the heap's pages.
const FULL_SPEED = ['-Xms2g', '-Xmx2g', '-XX:+AlwaysPreTouch'];

function properties(): string[] {
  return [
    '-Djava.net.preferIPv4Stack=true',
    // Left to itself, ActiveMQ seeds its ids by listening on every interface for 100 ms.
    '-Dactivemq.idgenerator.hostname=localhost',
    `-Dactivemq.idgenerator.localport=${randomInt(1, 2 ** 31)}`,
    // Apache's archive, as ACTIVEMQ_HOME, logs through log4j 2. The others log through log4j 1.
    `-Dlog4j.configuration=file:${javaFile('log4j.properties')}`,
    '-Dlog4j2.level=INFO',
  ];
}

/** Compiles the programs of the `java` folder for one product, and archives the classes that they load. */
export function prepareLibraries(product: 'ActiveMq' | 'Artemis', jars: string[]): Libraries {
  const mainClass = `WarmUp${product}`;
  const programs = [`Run${product}`, 'Peer', `${product}Peer`, mainClass];
  const classes = compileJava(
    programs.map((name) => javaFile(`${name}.java`)),
    jars,
  );
  const config = javaFile(`warm-up-${product.toLowerCase()}.xml`);
  return { jars, classes, archive: classDataArchive(jars, { mainClass, classes, config }, properties()) };
}

/** The libraries of a line of ActiveMQ Classic, fetched if need be. */
export function activeMqLibraries(version = ACTIVEMQ_VERSION): Libraries {
  return prepareLibraries('ActiveMq', activeMqJars(version));
}

interface ClassPath {
  /** ActiveMQ Classic's by default. They log to stdout. */
  libraries?: Libraries;
  /** Further folders of classes, or jars. */
  classes?: string | string[];
}

export function runJava(mainClass: string, args: string[], options: JvmOptions & ChildOptions & ClassPath = {}): Child {
  const { libraries = activeMqLibraries(), classes = [], wrap = [], jvmFlags = [] } = options;
  const tuning = options.fullJit ? FULL_SPEED : [...QUICK_START, `-XX:SharedArchiveFile=${libraries.archive}`];
  const classPath = [libraries.jars, classes, libraries.classes].flat().join(delimiter);
  const [command, ...rest] = [...wrap, 'java', ...tuning, ...properties(), ...jvmFlags, '-cp', classPath, mainClass];
  return new Child(command as string, [...rest, ...args], options);
}
