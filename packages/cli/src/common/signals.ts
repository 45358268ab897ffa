import { Failure } from './failure.ts';

const EXIT_CODES = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 } as const;

/** How long an abort gets to say what it left unfinished. */
const LAST_WORDS_TIMEOUT = 1000;

/** The command was told to stop. */
export class Interruption extends Failure {}

/** The first signal asks for an orderly stop. The second calls `abort`, and ends the process whatever holds it. */
export function onSignals(drain: (cause: Interruption) => void, abort: (cause: Interruption) => void): void {
  let isDraining = false;
  for (const [signal, exitCode] of Object.entries(EXIT_CODES)) {
    process.on(signal, () => {
      if (isDraining) {
        setTimeout(() => process.exit(exitCode), LAST_WORDS_TIMEOUT).unref();
        abort(new Interruption(exitCode, `Aborted by a second ${signal}`));
      } else {
        isDraining = true;
        drain(new Interruption(exitCode, `Stopped by ${signal}`));
      }
    });
  }
}
