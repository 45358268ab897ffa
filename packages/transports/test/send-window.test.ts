import { describe, expect, it, vi } from 'vitest';
import { SendWindow } from '../src/direct/send-window.ts';
import { KIB, useFakeClock } from './fixtures.ts';

const send = (key, kib = 1) => ({ key, size: kib * KIB });

/** How many KiB a destination can add. */
function fill(window, key) {
  let kib = 0;
  for (; window.hasRoomFor(send(key), true, performance.now()); kib++)
    window.occupy(send(key), true, performance.now());
  return kib;
}

useFakeClock();

describe('SendWindow', () => {
  it('has room for one send to each destination, however large and however full', () => {
    const window = new SendWindow(KIB);
    window.occupy(send('a', 100), true, 0);
    expect([window.hasRoomFor(send('a'), true, 0), window.hasRoomFor(send('b', 100), true, 0)]).toEqual([false, true]);
  });

  it.each([
    [true, true, true],
    [true, false, false],
    [false, true, false],
    [false, false, false],
  ])('pipelines only if both may (%s, %s), and has room after the response', (first, second, hasRoom) => {
    const window = new SendWindow(1000 * KIB);
    const vacate = window.occupy(send('a'), first, 0);
    expect([window.hasRoomFor(send('a'), second, 0), window.isBusy('a'), window.busyCount]).toEqual([hasRoom, true, 1]);
    vacate();
    expect([window.hasRoomFor(send('a'), second, 0), window.isBusy('a'), window.busyCount]).toEqual([true, false, 0]);
  });

  it('lets a lone destination fill four fifths, and leaves the next a part of the rest', () => {
    const window = new SendWindow(100 * KIB);
    expect([fill(window, 'a'), fill(window, 'b')]).toEqual([80, 16]);
  });

  it.each([
    [0, 64],
    [2, 64 + 512],
  ])('limits a destination for a second after another was used, at a round trip of %i ms', (roundTrip, share) => {
    const window = new SendWindow(1000 * KIB);
    const vacate = window.occupy(send('a'), true, 0);
    vi.advanceTimersByTime(roundTrip);
    vacate();
    expect(fill(window, 'b')).toBe(share);
    vi.advanceTimersByTime(999);
    expect(fill(window, 'b')).toBe(0);
    vi.advanceTimersByTime(1);
    expect(fill(window, 'b')).toBe(800 - share);
  });
});
