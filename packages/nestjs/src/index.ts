export { Consume, type HandlerOptions } from './consume.ts';
export { type HealthResult, SteadywireHealthIndicator } from './health.ts';
export { SteadywireModule } from './module.ts';
export type { SteadywireModuleAsyncOptions, SteadywireModuleOptions, SteadywireOptionsFactory } from './options.ts';
export { getClientToken, InjectClient } from './tokens.ts';
