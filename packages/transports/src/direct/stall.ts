/** How often `Stall.tick` is to be called, in milliseconds. */
export const STALL_TICK = 1000;
/** Each question waits at a destination that is still full, so they come after these ticks, and then once a minute. */
const ASK_AT = { ticks: [4, 8, 16, 32], period: 60 };
/** A message may not have had its turn yet when room is first seen. */
const TIMES_WITH_ROOM = 2;

/**
 * One wait for a response. ActiveMQ sets a message aside while its queue is full, and never responds if an operator
 * then deletes the queue. A message is taken for forgotten if it goes on waiting although there is room.
 */
export class Stall {
  #ticks = 0;
  #timesWithRoom = 0;

  /** True when it is time to call `isForgotten`. */
  tick(): boolean {
    const ticks = ++this.#ticks;
    return this.#timesWithRoom > 0 || ASK_AT.ticks.includes(ticks) || ticks % ASK_AT.period === 0;
  }

  async isForgotten(hasRoom: () => Promise<boolean>): Promise<boolean> {
    const times = this.#timesWithRoom + 1;
    this.#timesWithRoom = 0;
    if (!(await hasRoom())) return false;
    this.#timesWithRoom = times;
    return times >= TIMES_WITH_ROOM;
  }
}
