import { runScript } from '../support/vitest.ts';

/** Runs `body` in a process of its own, with `mq` and `block(milliseconds)`. It prints the cause of each interruption. */
export const blockingWorker = (uri, body) =>
  runScript(
    `import { connect } from 'steadywire';
    const block = (milliseconds) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
    const mq = await connect('${uri}');
    mq.on('error', () => {}).on('interrupted', ({ cause }) => console.log(cause.message));
    ${body}`,
    { built: true },
  );
