export { instrument } from './instrument.ts';
export { contextOf } from './propagation.ts';
