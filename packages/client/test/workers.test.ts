import * as wire from '@steadywire/openwire';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { AdaptivePrefetch } from '../src/consuming/adaptive-prefetch.ts';
import { CircuitBreaker } from '../src/consuming/circuit-breaker.ts';
import { CrashGuard } from '../src/consuming/crash-guard.ts';
import { DispatchHistory } from '../src/consuming/dispatch-history.ts';
import { HandlerMarker } from '../src/consuming/handler-scope.ts';
import { TimeSlice } from '../src/consuming/pacer.ts';
import { PrefetchWindow } from '../src/consuming/prefetch-window.ts';
import { RateLimiter } from '../src/consuming/rate-limiter.ts';

const MIB = 2 ** 20;
const IDLE = { held: 0, buffered: 0, takeable: 0 };

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

describe('the prefetch window', () => {
  function settled({ duration = 0.01, roundTrip = 0.2, bytes = 1024, finished = 500, ...settings }) {
    const window = new PrefetchWindow({ mode: 'paced', capacity: 1, ceiling: 1000, minInterval: 0, ...settings });
    window.noteArrival(bytes);
    window.noteRoundTrip(roundTrip);
    for (let count = 0; count < finished; count++) window.noteWork(1, duration);
    window.review(IDLE, 0);
    return window;
  }

  it.each([
    ['what it can run, at first', { capacity: 8, finished: 0 }, 8],
    ['nothing in hand for slow jobs', { duration: 200 }, 1],
    ['one in hand for slow jobs far away', { duration: 200, roundTrip: 20 }, 2],
    ['two round trips and some slack of work', { duration: 5, roundTrip: 20 }, 14],
    ['the default for a fast handler, so that a policy applies', {}, 1000],
    ['little on the word of one quick job', { finished: 1 }, 11],
    ['no more than its bytes allow', { bytes: 2 * MIB }, 17],
    ['no more than its rate limit needs', { minInterval: 100, duration: 20 }, 1],
    ['all that its bytes allow, if nobody competes', { mode: 'bounded', bytes: MIB, duration: 200 }, 33],
    ['the default on a topic, while it keeps up', { mode: 'eager', bytes: 2 * MIB }, 1000],
  ])('holds %s', (_, facts, size) => {
    expect(settled(facts).size).toBe(size);
  });

  it.each([
    ['stays after one short pause', 5, 900, 1000],
    ['shrinks after a longer one', 50, 900, 77],
    ["stays if a broker's policy may be keeping it smaller", 50, 4, 1000],
    ['gives all up after one slow job', 1000, 900, 1],
  ])('of a fast consumer %s', (_, pause, buffered, size) => {
    const window = settled({});
    window.noteWork(1, pause);
    window.review({ held: 1, buffered, takeable: buffered }, 0);
    expect(window.size).toBe(size);
  });

  it('shrinks on a topic that holds too much, and comes back by steps', () => {
    const window = settled({ mode: 'eager', bytes: 2 * MIB });
    window.review({ held: 1, buffered: 17, takeable: 17 }, 0);
    const sizes = [window.size];
    window.review(IDLE, 1);
    expect([...sizes, window.size]).toEqual([17, 34]);
  });

  it('reaches past what the application holds, and past a busy group', () => {
    const window = settled({ duration: 200, capacity: 4 });
    window.review({ held: 1, buffered: 3, takeable: 0 }, 3);
    const sizes = [window.size];
    window.review({ held: 50, buffered: 0, takeable: 0 }, 4);
    expect([...sizes, window.size]).toEqual([7, 54]);
  });
});

describe('the rate limiter', () => {
  it('allows no burst at the edge of a period, and says when there is room', () => {
    const onAllowed = vi.fn();
    const limiter = new RateLimiter({ count: 3, per: 100 }, onAllowed);
    limiter.noteStart(1);
    vi.advanceTimersByTime(90);
    limiter.noteStart(2);
    const before = limiter.allowance();
    vi.advanceTimersByTime(10);
    expect([before, onAllowed.mock.calls.length, limiter.allowance()]).toEqual([0, 1, 1]);
  });
});

describe('the circuit breaker', () => {
  function rig(tries = 7) {
    const breaker = new CircuitBreaker({ hasReady: () => true, onOpened() {}, onAllowed() {} });
    const message = () => ({
      state: 'handling',
      failures: 0,
      get isOnLastTry() {
        return this.failures + 1 >= tries;
      },
      fail() {
        this.state = ++this.failures >= tries ? 'rejected' : 'delayed';
      },
      postpone() {
        this.state = 'delayed';
      },
      putBack() {
        this.state = 'ready';
      },
    });
    const run = (each, succeeds) => {
      breaker.noteStart(each);
      if (!succeeds) breaker.fail(each, 'down');
      breaker.noteEnd(each, succeeds);
      return each;
    };
    return { breaker, fail: (each = message()) => run(each, false), succeed: () => run(message(), true) };
  }

  it('spends no try in an outage of a minute, and resumes within three seconds of its end', () => {
    const { breaker, fail, succeed } = rig();
    const failed = [fail(), fail(), fail()];
    for (let time = 0; time < 60_000; time += 50) {
      vi.advanceTimersByTime(50);
      if (breaker.allowance() > 0) failed.push(fail());
    }
    expect(failed.length).toBeLessThan(30);
    vi.advanceTimersByTime(3000);
    expect(breaker.allowance()).toBe(1);
    succeed();
    expect(new Set(failed.map(({ state, failures }) => `${state} ${failures}`))).toEqual(new Set(['ready 0']));
  });

  it('is not closed by a handler that began before it opened', () => {
    const { breaker, fail, succeed } = rig();
    for (const _ of [1, 2, 3]) fail();
    succeed();
    expect(breaker.isOpen).toBe(true);
  });

  it('is not opened by bad messages that others have passed, and dead-letters them', () => {
    const { breaker, fail, succeed } = rig(2);
    const bad = [1, 2, 3, 4].map(() => [fail(), succeed()][0]);
    expect([bad.map((each) => fail(each).state), breaker.isOpen]).toEqual([Array(4).fill('rejected'), false]);
  });

  it('lets others go before a last try counts, and dead-letters a message that fails alone', () => {
    const { fail } = rig(1);
    const alone = fail();
    expect([alone.state, fail(alone).state]).toEqual(['delayed', 'rejected']);
  });
});

describe('the crash guard', () => {
  function rig(markers = 0) {
    const [log, broker] = [[], { markers }];
    const store = {
      count: async () => broker.markers,
      add: async () => void broker.markers++,
      remove: async (_, count) => {
        broker.markers -= count;
      },
    };
    const guard = new CrashGuard(store, ({ message }) => log.push(message));
    const handle = async () => void log.push(`handled with ${broker.markers}`);
    return { log, broker, store, guard, trial: () => guard.trial('key', handle, () => log.push('condemned')) };
  }

  it.each([
    [0, 'handled with 1'],
    [3, 'handled with 4'],
    [4, 'condemned'],
  ])('after %i crashes has a suspect %s, and leaves no marker', async (crashes, outcome) => {
    const { log, broker, trial } = rig(crashes);
    await trial();
    expect([log, broker.markers]).toEqual([[outcome], 0]);
  });

  it('takes its marker away after a lost link, while the handler still runs', async () => {
    const { broker, guard } = rig();
    let during: number;
    const handle = async () => {
      await guard.acquit();
      during = broker.markers;
    };
    await guard.trial('key', handle, () => {});
    expect([during, broker.markers]).toEqual([0, 0]);
  });

  it('handles suspects all the same if the broker refuses markers, and warns once', async () => {
    const { log, store, trial } = rig();
    store.count = () => Promise.reject(new Error('no right'));
    await Promise.all([trial(), trial()]);
    expect(log).toEqual([expect.stringContaining('no right'), 'handled with 0', 'handled with 0']);
  });
});

describe('the time slice', () => {
  it('lets those that ran out of time go on in turn', () => {
    const [slice, turns] = [new TimeSlice(), []];
    let now = 0;
    vi.spyOn(performance, 'now').mockImplementation(() => now);
    const greedy = (name) =>
      function run() {
        while (turns.length < 5 && slice.hasTimeLeft(run)) now += turns.push(name) && 20;
      };
    for (const run of [greedy('a'), greedy('b'), greedy('c')]) run();
    vi.runAllTimers();
    expect(turns.join('')).toBe('aabca');
  });
});

describe('a handler marker', () => {
  it('knows its own handler, before and after an await, and no other', async () => {
    const [own, other, seen] = [new HandlerMarker(), new HandlerMarker(), []];
    const look = async () => seen.push([own.isInHandler, other.isInHandler]);
    const running = own.mark(async () => {
      await look();
      await look();
    })(1, undefined);
    await look();
    await running;
    expect(seen).toEqual([
      [true, false],
      [false, false],
      [true, false],
    ]);
  });
});

describe('the dispatch history', () => {
  it("knows a second dispatch, but not the broker's own retry", () => {
    const history = new DispatchHistory();
    expect([1, 1, 2].map((brokerInTime) => history.isRepeat({ key: 'm', brokerInTime }))).toEqual([false, true, false]);
  });
});

describe('a slow consumer that is restored with a large prefetch', () => {
  it.each([
    ['all that it may have given back has come', ({ arrive }) => arrive(99)],
    ['the broker has had time to send it', () => vi.advanceTimersByTime(1000)],
  ])('shrinks only when %s', (_, pass) => {
    const [destination, sizes] = [{ kind: 'queue', name: 'd' }, []];
    const connection = { send: ({ prefetch }) => sizes.push(prefetch) };
    const settings = { mode: 'paced', capacity: 1, ceiling: 1000, minInterval: 0 };
    const prefetch = new AdaptivePrefetch(connection, wire.ConsumerInfo.create({ destination }), IDLE, settings);
    const arrive = (count) => {
      for (let left = count; left > 0; left--) prefetch.noteArrival(wire.Message.create('text', { destination }));
    };
    prefetch.window.noteWork(1, 200);
    prefetch.reset(100);
    arrive(1);
    prefetch.review(0, false);
    expect(sizes).toEqual([]);
    pass({ arrive });
    prefetch.review(0, false);
    expect(sizes).toEqual([1]);
  });
});
