export { contextOf, instrument } from '@steadywire/otel';
