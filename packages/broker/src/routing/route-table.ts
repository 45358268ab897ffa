import { getOrAdd } from '../collections.ts';

/** One route to a remote consumer or temporary destination. */
export interface Route {
  readonly priority: number;
  readonly hops: number;
  /** Starts to forward by this route. Returns the function that stops it. */
  use(): () => void;
}

interface RouteSet {
  readonly routes: Set<Route>;
  active?: { readonly route: Route; readonly stop: () => void } | undefined;
}

/** Keeps the best route to each target in use, across all the bridges of a broker, and the others in reserve. */
export class RouteTable {
  readonly #byTarget = new Map<string, RouteSet>();

  /** Adds a route. Of equal routes, the oldest is used. Returns the function that removes it. */
  add(target: string, route: Route): () => void {
    const routeSet = getOrAdd(this.#byTarget, target, () => ({ routes: new Set<Route>() }));
    routeSet.routes.add(route);
    useBest(routeSet);
    return () => {
      routeSet.routes.delete(route);
      if (routeSet.routes.size === 0) this.#byTarget.delete(target);
      useBest(routeSet);
    };
  }
}

function useBest(routeSet: RouteSet): void {
  const [best] = [...routeSet.routes].sort((a, b) => b.priority - a.priority || a.hops - b.hops);
  if (best === routeSet.active?.route) return;
  routeSet.active?.stop();
  routeSet.active = best && { route: best, stop: best.use() };
}
