import { BrokerInfo, KeepAliveInfo, ShutdownInfo } from '@steadywire/openwire';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { createPipe, Link } from '../src/index.ts';

const OFFER = { maxFrameSize: 1000, maxInactivityDuration: 1000, maxInactivityInitialDelay: 0, tcpNoDelay: true };

/** Two links that have shaken hands, of which the second sends no keep-alives. */
async function linked(offer = {}) {
  const [link, quiet] = createPipe().map(
    (end, index) =>
      new Link(end, {
        peerName: 'peer',
        offer: { ...OFFER, ...offer },
        handshakeTimeout: 0,
        sendsKeepAlives: index === 0,
      }),
  );
  await Promise.all([link, quiet].map((each) => new Promise((resolve) => each.once('ready', resolve))));
  const closed = vi.fn();
  link.on('closed', closed);
  return { link, quiet, closed };
}

beforeEach(() => void vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] }));
afterEach(() => void vi.useRealTimers());

describe('Link', () => {
  it.each([0, 5000])('calls silence dead within 1.2 periods of an initial delay of %i ms', async (delay) => {
    const { closed } = await linked({ maxInactivityInitialDelay: delay });
    vi.advanceTimersByTime(delay + 999);
    expect(closed).not.toHaveBeenCalled();
    vi.advanceTimersByTime(201);
    expect(closed.mock.calls).toMatchObject([[{ code: 'CONNECTION_LOST' }]]);
  });

  it('does not blame the peer while it has stopped reading', async () => {
    const { link, closed } = await linked();
    link.pause();
    vi.advanceTimersByTime(10_000);
    expect(closed).not.toHaveBeenCalled();
  });

  it('stays usable after a frame that is too large to send', async () => {
    const { link, quiet } = await linked();
    const large = BrokerInfo.create({ brokerName: 'x'.repeat(2000) });
    expect(() => link.write(large)).toThrow(expect.objectContaining({ code: 'MESSAGE_TOO_LARGE' }));
    link.write(KeepAliveInfo.create({}));
    link.write(ShutdownInfo.create({}));
    expect(await new Promise((resolve) => quiet.once('command', resolve))).toMatchObject({ kind: 'ShutdownInfo' });
  });
});
