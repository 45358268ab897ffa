import * as z from 'zod';

const Email = z.object({ to: z.string() });

/**
 * @param {import('steadywire').Client} mq
 * @param {(to: string, signal: AbortSignal) => Promise<'sent' | 'busy'>} deliver
 */
export function consumeEmails(mq, deliver) {
  return mq.queue('emails', Email).consume(
    async ({ to }, message) => {
      if (!to.includes('@')) return message.deadLetter('no such address');
      const result = await deliver(to, message.signal); // if this throws, the job is redelivered
      if (result === 'busy') await message.retry({ delay: 1000 });
    },
    {
      concurrency: 8,
      handlerTimeout: 20_000,
      redelivery: { maximumRedeliveries: 4, initialRedeliveryDelay: 200, useExponentialBackOff: true },
    },
  );
}
