import { Injectable } from '@nestjs/common';
import { Client, Message } from 'steadywire';
import { Consume } from 'steadywire/nestjs';
import { z } from 'zod';

const Order = z.object({ sku: z.number() });

@Injectable()
export class ShippingService {
  constructor(private readonly mq: Client) {}

  @Consume('orders', { schema: Order, concurrency: 4 })
  async ship(order: z.infer<typeof Order>, message: Message): Promise<void> {
    await this.mq.send('shipments', { sku: order.sku, order: message.id });
  }
}
