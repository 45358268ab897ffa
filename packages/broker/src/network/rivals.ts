import { getOrAdd } from '../collections.ts';

/** One route by which a consumer or a temporary destination has been heard of. */
export interface Route {
  readonly priority: number;
  readonly hops: number;
  /** Starts to forward by this route. Returns the function that stops it. */
  use(): () => void;
}

interface Contest {
  readonly routes: Set<Route>;
  winner?: { readonly route: Route; readonly stop: () => void } | undefined;
}

/** Keeps the best route to each target in use, across all the bridges of a broker, and the others in reserve. */
export class Rivals {
  readonly #contests = new Map<string, Contest>();

  /** Of equal routes, the oldest wins. Returns the function that withdraws the route. */
  offer(target: string, route: Route): () => void {
    const contest = getOrAdd(this.#contests, target, () => ({ routes: new Set<Route>() }));
    contest.routes.add(route);
    elect(contest);
    return () => {
      contest.routes.delete(route);
      if (contest.routes.size === 0) this.#contests.delete(target);
      elect(contest);
    };
  }
}

function elect(contest: Contest): void {
  const [best] = [...contest.routes].sort((a, b) => b.priority - a.priority || a.hops - b.hops);
  if (best === contest.winner?.route) return;
  contest.winner?.stop();
  contest.winner = best && { route: best, stop: best.use() };
}
