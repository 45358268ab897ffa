<configuration xmlns="urn:activemq">
  <core xmlns="urn:activemq:core">
    <security-enabled>false</security-enabled>
    <journal-type>NIO</journal-type>
    <max-disk-usage>-1</max-disk-usage>
  </core>
</configuration>
