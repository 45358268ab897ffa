// The program that runs one member of a pair or a cluster.
import { readSync } from 'node:fs';
import { type Broker, type BrokerOptions, startBroker } from '@steadywire/broker';
import { messageOf, SteadywireError } from '@steadywire/errors';
import { removeDirectory } from './directory.ts';
import type { ProcessCommand, ProcessEvent } from './messages.ts';

const STDIN = 0;

const [, , directory] = process.argv;
const stopping = new AbortController();
let broker: Broker | undefined;

function report(message: ProcessEvent, afterwards: () => void = () => {}): void {
  process.send?.(message, afterwards);
}

async function serve(options: BrokerOptions): Promise<void> {
  broker = await startBroker({
    ...options,
    signal: stopping.signal,
    onStandby: () => report({ type: 'standby' }),
    onWarning: (text) => report({ type: 'warning', text }),
  });
  report({ type: 'serving' });
  const failure = await broker.stopped;
  if (failure) throw failure;
  process.exit();
}

function fail(error: unknown): void {
  if (stopping.signal.aborted) process.exit();
  const code = error instanceof SteadywireError ? error.code : 'BROKER_ERROR';
  report({ type: 'failure', code, text: messageOf(error) }, () => process.exit(1));
}

/**
 * Blocks the only thread until a byte comes, while the kernel keeps the lock and accepts connections.
 * Unlike SIGSTOP, this also ends when the test's process dies, because that closes the pipe.
 */
function freeze(): void {
  readSync(STDIN, Buffer.alloc(1));
}

/** The test's process has died without closing the group. */
function leave(): void {
  if (directory) removeDirectory(directory);
  process.exit();
}

// It may have died while this program was loading.
if (!process.connected) leave();
process.on('disconnect', leave).on('message', (command: ProcessCommand) => {
  if (command.type === 'start') serve(command.options).catch(fail);
  else if (command.type === 'stop') stopping.abort();
  else if (command.type === 'freeze') report({ type: 'response' }, freeze);
  else report({ type: 'response', stats: broker?.stats() });
});
