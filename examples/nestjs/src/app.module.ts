import { Module } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { SteadywireModule } from 'steadywire/nestjs';
import { HealthController } from './health.controller';
import { OrdersController } from './orders.controller';
import { ShippingService } from './shipping.service';

@Module({
  imports: [
    SteadywireModule.forRootAsync({
      useFactory: () => ({ uri: process.env.MQ_URL ?? 'failover:(tcp://127.0.0.1:61616)' }),
    }),
    TerminusModule,
  ],
  controllers: [HealthController, OrdersController],
  providers: [ShippingService],
})
export class AppModule {}
