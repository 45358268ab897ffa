<beans xmlns="http://www.springframework.org/schema/beans">
  <broker xmlns="http://activemq.apache.org/schema/core" dataDirectory="data" schedulerSupport="true">
    <managementContext><managementContext createConnector="false"/></managementContext>
    <persistenceAdapter><kahaDB directory="data/kahadb"/></persistenceAdapter>
    <destinationPolicy>
      <policyMap><policyEntries><policyEntry queue=">" memoryLimit="1mb"/></policyEntries></policyMap>
    </destinationPolicy>
    <transportConnectors><transportConnector uri="tcp://127.0.0.1:0"/></transportConnectors>
  </broker>
</beans>
