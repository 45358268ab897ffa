import { expect, it } from 'vitest';
import { drain, openThroughProxy } from '../client/helpers.ts';
import { browse, describeWithActiveMq, numbers, sharedActiveMq, uniqueName } from '../support/vitest.ts';

describeWithActiveMq('a browse that loses its link', () => {
  const broker = sharedActiveMq({ persistent: false });

  it('leaves every message for a consumer of the same client', async () => {
    const [{ mq, proxy }, queue] = [await openThroughProxy(broker), uniqueName()];
    await mq.sendAll(queue, numbers(5));
    let dispatches = 0;
    proxy.onFrame(({ decode }) =>
      decode().kind === 'MessageDispatch' && ++dispatches === 3 ? 'forward-then-cut' : 'forward',
    );
    await browse(mq, queue);

    expect(mq.status.counters.interruptions).toBe(1);
    expect(await drain(mq, queue, (message) => message.json())).toEqual(numbers(5));
  });
});
