export {
  Consume,
  getClientToken,
  type HandlerOptions,
  type HealthResult,
  InjectClient,
  SteadywireHealthIndicator,
  SteadywireModule,
  type SteadywireModuleAsyncOptions,
  type SteadywireModuleOptions,
  type SteadywireOptionsFactory,
} from '@steadywire/nestjs';
