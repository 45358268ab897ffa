import { connect } from 'steadywire';
import define from './timers.cjs';

define({ connect, test, expect, fake: vi });
