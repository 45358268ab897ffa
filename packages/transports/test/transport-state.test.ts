import { expect, it } from 'vitest';
import { nextState } from '../src/transport-state.ts';

const _ = undefined;

it.each([
  ['new', ['connecting', _, _, 'closing', 'closed']],
  ['connecting', [_, 'connected', _, 'closing', 'closed']],
  ['connected', [_, _, 'interrupted', 'closing', 'closed']],
  ['interrupted', [_, 'connected', _, 'closing', 'closed']],
  ['closing', [_, _, _, _, 'closed']],
  ['closed', [_, _, _, _, _]],
])('a transport that is %s goes by connect, up, down, close and end to %j', (state, expected) => {
  expect(['connect', 'up', 'down', 'close', 'end'].map((input) => nextState(state, input))).toEqual(expected);
});
