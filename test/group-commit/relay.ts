import { connect } from 'node:net';
import { encodeFrame, FrameDecoder } from '@steadywire/openwire';
import { owned, startListener } from '../support/vitest.ts';

/** A load balancer that can also alter what the brokers say. `pick` gives the broker for each link, counted from 0. */
export async function startRelay(pick) {
  let links = 0;
  let alter = null;
  const listener = await owned(
    startListener((client) => {
      const broker = connect({ host: '127.0.0.1', port: pick(links++).port, noDelay: true });
      const decoder = new FrameDecoder(2 ** 30, (frame) => {
        for (const each of [alter?.(frame) ?? frame].flat()) client.write(encodeFrame(each));
      });
      client.setNoDelay().on('close', () => broker.destroy());
      client.pipe(broker);
      broker.on('close', () => client.end()).on('error', () => {});
      broker.on('data', (chunk) => decoder.push(chunk));
    }),
  );
  return {
    uri: listener.uri,
    /** From now on, a frame for which `replace` returns a frame, or a list of them, is replaced. */
    rewrite(replace) {
      alter = replace;
    },
  };
}
