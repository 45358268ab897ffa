import { readFileSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { cached } from './cache.ts';
import { QUICK_START } from './javac.ts';
import { scratchDirectory } from './scratch.ts';
import { runTool } from './tools.ts';

/** A program that loads the classes that the tests will need, and ends. It is given the path of `config`. */
export interface WarmUp {
  mainClass: string;
  classes: string;
  config: string;
}

let jvmBuild: string | undefined;

/** A class-data sharing archive of what `warmUp` loads. It suits any class path that starts with `jars`. */
export function classDataArchive(jars: string[], { mainClass, classes, config }: WarmUp, flags: string[]): string {
  jvmBuild ??= runTool('java', ['-Xinternalversion']);
  // The JVM ignores an archive of another JVM's, or one whose jars have been touched.
  const inputs = [jvmBuild, jars.map((jar) => statSync(jar).mtimeMs), classes, readFileSync(config, 'utf8')];
  const folder = cached('class-data', inputs, (draft) => {
    const list = join(draft, 'classes.txt');
    const program = ['-cp', [...jars, classes].join(delimiter), mainClass, config];
    runTool('java', [...QUICK_START, ...flags, `-XX:DumpLoadedClassList=${list}`, ...program], {
      cwd: scratchDirectory(),
    });
    const dump = ['-Xshare:dump', `-XX:SharedClassListFile=${list}`, `-XX:SharedArchiveFile=${draft}/classes.jsa`];
    runTool('java', ['-Xmx768m', ...dump, '-cp', jars.join(delimiter)]);
  });
  return join(folder, 'classes.jsa');
}
