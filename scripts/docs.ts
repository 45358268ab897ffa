import { writeFileSync } from 'node:fs';
import { OPTIONS_PAGE, optionsPage } from './options-page.ts';

writeFileSync(OPTIONS_PAGE, optionsPage());
