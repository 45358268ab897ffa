const { connect, Client, SteadywireError } = require('steadywire');

require('./timers.cjs')({ connect, test, expect, fake: jest });

test('the classes are values', async () => {
  const mq = await connect('vm://classes');
  expect(mq).toBeInstanceOf(Client);
  await expect(mq.send('', 1)).rejects.toBeInstanceOf(SteadywireError);
  await mq.close();
}, 60_000);
