import { Body, Controller, Post } from '@nestjs/common';
import { Client } from 'steadywire';

@Controller('orders')
export class OrdersController {
  constructor(private readonly mq: Client) {}

  @Post()
  async place(@Body() order: object): Promise<{ id: string }> {
    const { id } = await this.mq.send('orders', order, { timeout: 5000 });
    return { id };
  }
}
